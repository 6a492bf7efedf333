package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Maps each position of a result, in row-major order, to an element of a buffer. It is the struct
 * in layout.cuh. Axes are merged where they can be, so layouts that map alike are equal.
 *
 * @param axes the innermost first, without outer ones that only repeat
 */
public record StridedLayout(int offset, List<Axis> axes) {
  /** Always the first element. */
  public static final StridedLayout SCALAR = new StridedLayout(0, List.of());

  public static final int MAX_AXES = 6;

  /** So many positions, whose elements lie a stride apart. */
  public record Axis(int size, int stride) {
    public static final int MEMBERS = 4;

    public void writeTo(StructWriter struct) {
      // Granlund and Montgomery's division: exact for every dividend below 2^31.
      int shift = 31 + Integer.SIZE - Integer.numberOfLeadingZeros(size - 1);
      long magic = ((1L << shift) + size - 1) / size;
      struct.putInt(size).putInt((int) magic).putInt(shift).putInt(stride);
    }
  }

  public static StridedLayout of(long offset, long[] sizes, long[] strides) {
    if (Arrays.stream(sizes).anyMatch(size -> size == 0)) {
      return SCALAR;
    }
    List<Axis> axes = new ArrayList<>();
    for (int i = sizes.length - 1; i >= 0; i--) {
      if (sizes[i] == 1) {
        continue;
      }
      int size = Math.toIntExact(sizes[i]);
      Axis inner = axes.isEmpty() ? null : axes.get(axes.size() - 1);
      if (inner != null && strides[i] == (long) inner.size * inner.stride) {
        axes.set(axes.size() - 1, new Axis(Math.multiplyExact(inner.size, size), inner.stride));
      } else {
        axes.add(new Axis(size, Math.toIntExact(strides[i])));
      }
    }
    if (!axes.isEmpty() && axes.get(axes.size() - 1).stride == 0) {
      axes.remove(axes.size() - 1);
    }
    LoweringException.unless(
        axes.size() <= MAX_AXES, "it needs more than " + MAX_AXES + " independent dimensions");
    return new StridedLayout(Math.toIntExact(offset), List.copyOf(axes));
  }

  /** Each position is the element of the same number. */
  public static StridedLayout dense(long count) {
    return of(0, new long[] {count}, new long[] {1});
  }

  /** Repeats a tensor as NumPy does. {@code unit} is how far apart its elements lie. */
  public static StridedLayout broadcast(long[] from, long[] to, long unit) {
    LoweringException.unless(
        Arrays.equals(DimensionMath.broadcast(from, to), to),
        "the shape " + Shape.of(from) + " does not broadcast to " + Shape.of(to));
    long[] own = DimensionMath.strides(from);
    long[] strides = new long[to.length];
    for (int i = 0; i < from.length; i++) {
      strides[to.length - from.length + i] = from[i] == 1 ? 0 : own[i] * unit;
    }
    return of(0, to, strides);
  }

  public int locate(int position) {
    int element = offset;
    int rest = position;
    for (Axis axis : axes) {
      element += rest % axis.size * axis.stride;
      rest /= axis.size;
    }
    return element;
  }

  public StructWriter writeTo(StructWriter struct) {
    struct.putInt(axes.size()).putInt(offset);
    axes.forEach(axis -> axis.writeTo(struct));
    return struct.skip((MAX_AXES - axes.size()) * Axis.MEMBERS);
  }
}
