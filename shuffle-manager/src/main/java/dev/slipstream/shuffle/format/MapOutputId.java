package dev.slipstream.shuffle.format;

/** Names one attempt of one map task. */
public record MapOutputId(int shuffleId, long mapId) {
  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;

  public long hash() {
    return mix(mix(0, shuffleId), mapId);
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
