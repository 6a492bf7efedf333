package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Locale;

/** An offer or answer on the side channel: a line of text that says what it is, then its body. */
enum ConnectionMessage {
  OFFER,
  ANSWER;

  private static final int MAX_QUOTED = 80;

  byte[] wrap(String dialect, ByteBuffer body) {
    byte[] title = title(dialect);
    return ByteBuffer.allocate(title.length + body.capacity()).put(title).put(body.clear()).array();
  }

  /** Returns the body, which has exactly the given size. */
  ByteBuffer unwrap(String dialect, byte[] message, int bodyBytes) throws RdmaException {
    byte[] title = title(dialect);
    if (!Arrays.equals(
        title, 0, title.length, message, 0, Math.min(title.length, message.length))) {
      throw new RdmaException(
          "expected \"" + firstLine(title) + "\" from the peer, not \"" + firstLine(message) + '"');
    }
    if (message.length != title.length + bodyBytes) {
      throw new RdmaException(
          "the peer's %s has %d bytes, not %d"
              .formatted(firstLine(title), message.length, title.length + bodyBytes));
    }
    return ByteBuffer.wrap(message, title.length, bodyBytes).slice();
  }

  private byte[] title(String dialect) {
    String what = name().toLowerCase(Locale.ROOT);
    return (dialect + " " + what + " 1\n").getBytes(StandardCharsets.UTF_8);
  }

  private static String firstLine(byte[] bytes) {
    return new String(bytes, 0, Math.min(bytes.length, MAX_QUOTED), StandardCharsets.UTF_8)
        .replaceAll("(?s)\n.*", "")
        .replaceAll("[^ -~]", "?");
  }
}
