package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.Shape;
import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.Stream;

/** Arithmetic on dimensions. */
public final class DimensionMath {
  /** Kernels count elements in an int, with room to spare. */
  public static final int MAX_STORED_ELEMENTS = 1_000_000_000;

  /** Of a tensor that fusion may yet do away with, such as the scores of attention. */
  private static final int MAX_ELEMENTS = Integer.MAX_VALUE;

  private static final int MAX_RANK = 32;

  private DimensionMath() {}

  static void checkRank(int rank) {
    LoweringException.unless(rank <= MAX_RANK, "a tensor has over " + MAX_RANK + " dimensions");
  }

  public static int count(long... dimensions) {
    long bound = 1;
    boolean empty = false;
    for (long size : dimensions) {
      if (size < 0) {
        throw new LoweringException("the shape " + Arrays.toString(dimensions) + " is negative");
      }
      empty |= size == 0;
      if (size > MAX_ELEMENTS / bound) {
        throw new LoweringException(
            "the shape " + Shape.of(dimensions) + " has over " + MAX_ELEMENTS + " elements");
      }
      bound *= Math.max(size, 1);
    }
    return empty ? 0 : (int) bound;
  }

  /** The number of elements that the dimensions {@code from} up to {@code to} span. */
  public static int span(long[] dimensions, int from, int to) {
    return count(Arrays.copyOfRange(dimensions, from, to));
  }

  public static long[] strides(long[] dimensions) {
    long[] strides = new long[dimensions.length];
    long stride = 1;
    for (int i = dimensions.length - 1; i >= 0; i--) {
      strides[i] = stride;
      stride *= dimensions[i];
    }
    return strides;
  }

  public static long[] broadcast(long[] a, long[] b) {
    long[] shorter = a.length < b.length ? a : b;
    long[] result = (a.length < b.length ? b : a).clone();
    for (int i = 0; i < shorter.length; i++) {
      int at = result.length - shorter.length + i;
      if (result[at] == 1) {
        result[at] = shorter[i];
      } else if (shorter[i] != 1 && shorter[i] != result[at]) {
        throw new LoweringException(
            "the shapes " + Shape.of(a) + " and " + Shape.of(b) + " do not broadcast");
      }
    }
    return result;
  }

  public static long[] with(long[] dimensions, int axis, long size) {
    long[] changed = dimensions.clone();
    changed[axis] = size;
    return changed;
  }

  /** Puts any number of dimensions in the place of those {@code from} up to {@code to}. */
  public static long[] splice(long[] dimensions, int from, int to, long... inserted) {
    return Stream.of(
            Arrays.copyOf(dimensions, from),
            inserted,
            Arrays.copyOfRange(dimensions, to, dimensions.length))
        .flatMapToLong(Arrays::stream)
        .toArray();
  }

  /** The entries whose axis is in the set. */
  public static long[] select(long[] entries, BitSet axes) {
    return axes.stream().mapToLong(axis -> entries[axis]).toArray();
  }

  public static int ceilDiv(int count, int each) {
    return (count + each - 1) / each;
  }
}
