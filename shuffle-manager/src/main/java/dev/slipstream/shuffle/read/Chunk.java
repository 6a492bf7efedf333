package dev.slipstream.shuffle.read;

/** The bytes of a block that are at hand: those from {@code position} up to {@code limit}. */
final class Chunk {
  byte[] bytes = new byte[0];
  int position;
  int limit;

  void set(byte[] buffer, int start, int length) {
    bytes = buffer;
    position = start;
    limit = start + length;
  }

  int remaining() {
    return limit - position;
  }
}
