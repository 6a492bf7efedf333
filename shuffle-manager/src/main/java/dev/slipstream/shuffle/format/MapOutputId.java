package dev.slipstream.shuffle.format;

/** Names one attempt of one map task. */
public record MapOutputId(int shuffleId, long mapId) {
  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;

  public long hash() {
    return mix(mix(0, shuffleId), mapId);
  }

  /**
   * What a checksum is XORed with before it is stored, so that intact bytes of another output, or
   * from another place in this one, do not pass.
   */
  public int salt(long qualifier, long offset, int length) {
    return (int) mix(mix(mix(hash(), qualifier), offset), length);
  }

  private static long mix(long hash, long value) {
    long product = (hash + value + 1) * GOLDEN_RATIO;
    product = (product ^ (product >>> 32)) * GOLDEN_RATIO;
    return product ^ (product >>> 32);
  }

  @Override
  public String toString() {
    return "map " + mapId + " of shuffle " + shuffleId;
  }
}
