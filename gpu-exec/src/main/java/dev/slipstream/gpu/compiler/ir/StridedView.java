package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import java.util.Arrays;
import java.util.Optional;

/** A tensor that lies in a buffer at one stride for each of its axes. */
public final class StridedView {
  private final IrBuffer buffer;
  private final long offset;
  private final long[] sizes;
  private final long[] strides;

  public StridedView(IrBuffer buffer, long offset, long[] sizes, long[] strides) {
    this.buffer = buffer;
    this.offset = offset;
    this.sizes = sizes;
    this.strides = strides;
  }

  public static StridedView dense(IrBuffer buffer, long[] sizes) {
    return new StridedView(buffer, 0, sizes, DimensionMath.strides(sizes));
  }

  /** Empty if the factor's matrices do not lie at strides of these axes. */
  public static Optional<StridedView> of(Factor factor, long[] batch, int lines, int k) {
    int rank = batch.length;
    return dense(factor.buffer(), batch)
        .through(new Operand(factor.buffer(), factor.batch()))
        .map(
            starts ->
                new StridedView(
                    factor.buffer(),
                    starts.offset,
                    DimensionMath.splice(batch, rank, rank, lines, k),
                    DimensionMath.splice(
                        starts.strides, rank, rank, factor.lineStride(), factor.kStride())));
  }

  public IrBuffer buffer() {
    return buffer;
  }

  /**
   * The same elements in {@code source}, of which this view's buffer is a copy. Empty unless they
   * lie at strides there too, which is so if no step along an axis of this view carries over from
   * one axis of the source's layout to the next.
   */
  public Optional<StridedView> through(Operand source) {
    if (Arrays.stream(strides).anyMatch(stride -> stride < 0)) {
      return Optional.empty();
    }
    long[] mapped = new long[strides.length];
    long unit = 1;
    for (StridedLayout.Axis axis : source.layout().axes()) {
      long farthest = offset / unit % axis.size();
      for (int i = 0; i < strides.length; i++) {
        long step = sizes[i] == 1 ? 0 : strides[i] / unit % axis.size();
        farthest += step * (sizes[i] - 1);
        mapped[i] += step * axis.stride();
      }
      if (farthest >= axis.size()) {
        return Optional.empty();
      }
      unit *= axis.size();
    }
    return Optional.of(
        new StridedView(source.buffer(), source.layout().locate((int) offset), sizes, mapped));
  }

  /** Whether it stays in one place all along an axis. */
  public boolean repeatsAlong(int axis) {
    return sizes[axis] == 1 || strides[axis] == 0;
  }

  /** The part of it that has these dimensions. */
  public Operand operand(long[] dimensions) {
    return new Operand(buffer, StridedLayout.of(offset, dimensions, strides));
  }

  /** Its last two axes as the matrices of a batch. */
  public Factor factor() {
    int batch = sizes.length - 2;
    return new Factor(
        buffer,
        (int) strides[batch],
        (int) strides[batch + 1],
        StridedLayout.of(offset, Arrays.copyOf(sizes, batch), Arrays.copyOf(strides, batch)));
  }
}
