package dev.slipstream.model.analysis;

/** Some indexes of one axis: {@code count} of them, from {@code first} on, {@code step} apart. */
public record AxisSlice(int axis, long first, long count, long step) {
  /** Takes bounds as ONNX's Slice does: they may count from the end, or lie outside. */
  static AxisSlice of(int axis, long size, long start, long end, long step) {
    if (step == 0) {
      throw new IllegalArgumentException("its step is 0");
    }
    long highest = step > 0 ? size : size - 1;
    long first = clamp(start, size, 0, highest);
    long last = clamp(end, size, step > 0 ? 0 : -1, highest);
    long bounded = Math.max(-size - 1, Math.min(step, size + 1));
    return new AxisSlice(axis, first, Math.max(0, -Math.floorDiv(first - last, bounded)), bounded);
  }

  private static long clamp(long index, long size, long lowest, long highest) {
    return Math.min(highest, Math.max(lowest, index < 0 ? index + size : index));
  }
}
