package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * What is known about one tensor. If it has rows, then the elements at index {@code i} of {@code
 * axis} belong to row {@code i / run % rows}, and each row's elements are the same function of that
 * row's input alone. If it has none, no input's data went into it.
 *
 * @param run above 1 where the batch is merged with a later dimension, such as attention's heads
 * @param integers the elements of a short tensor of integers or booleans, if they are known
 */
record TensorInfo(List<Long> dimensions, int axis, long run, @Nullable List<Long> integers) {
  static final int NO_ROWS = -1;

  /**
   * Stands for a batch size that the model leaves open. It is prime, so a number depends on the
   * batch size just if it is a multiple of this; no rule lets it do so in any other way.
   */
  static final long ANY_ROWS = 1_000_000_007;

  /** A chain of Gather nodes could double the rank with each. */
  static final int MAX_RANK = 64;

  TensorInfo {
    checkRank(dimensions.size());
  }

  static void checkRank(int rank) {
    if (rank > MAX_RANK) {
      throw new AnalysisException("makes a tensor of over " + MAX_RANK + " dimensions");
    }
  }

  static TensorInfo constant(List<Long> dimensions) {
    return new TensorInfo(dimensions, NO_ROWS, 1, null);
  }

  static TensorInfo vector(List<Long> integers) {
    return new TensorInfo(List.of((long) integers.size()), NO_ROWS, 1, integers);
  }

  static boolean countsRows(long number) {
    return number != 0 && number % ANY_ROWS == 0;
  }

  static long product(List<Long> numbers) {
    return numbers.stream().reduce(1L, Math::multiplyExact);
  }

  boolean hasRows() {
    return axis != NO_ROWS;
  }

  boolean holdsBatchSize() {
    return integers != null && integers.stream().anyMatch(TensorInfo::countsRows);
  }

  int rank() {
    return dimensions.size();
  }

  long size(int index) {
    return dimensions.get(index);
  }

  List<Long> sizesFrom(long first) {
    return dimensions.subList(Math.toIntExact(first), rank());
  }

  long elements() {
    return product(dimensions);
  }

  /** The axis that a node names, perhaps from the end. */
  int resolve(long named) {
    return resolve(named, rank());
  }

  private static int resolve(long named, int rank) {
    if (named < -rank || named >= rank) {
      throw new IllegalArgumentException("there is no axis " + named + " at rank " + rank);
    }
    return (int) (named < 0 ? named + rank : named);
  }

  static List<Integer> resolveDistinct(List<Long> named, int rank) {
    List<Integer> axes = named.stream().map(axis -> resolve(axis, rank)).distinct().toList();
    if (axes.size() < named.size()) {
      throw new IllegalArgumentException("it names an axis twice");
    }
    return axes;
  }

  /** As {@link #resolve}, for an axis along which a node combines, picks or moves elements. */
  int withinRow(long named) {
    if (resolve(named) == axis) {
      throw AnalysisException.acrossRows();
    }
    return resolve(named);
  }

  /** The same value, if no axis from this one on has the rows. */
  TensorInfo withinRowFrom(long named) {
    if (axis >= resolve(named)) {
      throw AnalysisException.acrossRows();
    }
    return this;
  }

  TensorInfo withIntegers(@Nullable List<Long> known) {
    return new TensorInfo(dimensions, axis, run, known);
  }

  /**
   * Gives {@code result} the integers of this value that it is a view of, if they are known.
   *
   * @param strides how far one step along each of the result's axes moves in this value
   */
  TensorInfo viewedAs(TensorInfo result, long offset, IntToLongFunction strides) {
    if (integers == null) {
      return result;
    }
    List<Long> picked = new ArrayList<>();
    for (long i = 0; i < result.elements(); i++) {
      long source = offset;
      for (int own = 0; own < result.rank(); own++) {
        source += i / result.stride(own) % result.size(own) * strides.applyAsLong(own);
      }
      picked.add(integers.get((int) source));
    }
    return result.withIntegers(picked);
  }

  long stride(int index) {
    return product(dimensions.subList(index + 1, rank()));
  }

  /** Other elements, in the same places. */
  TensorInfo mapped() {
    return withIntegers(null);
  }

  TensorInfo resized(long named, long size) {
    return spliced(withinRow(named), 1, List.of(size));
  }

  /** Adds an axis, named as it is in the result. */
  TensorInfo inserted(long named, long size) {
    return spliced(Math.toIntExact(named < 0 ? named + rank() + 1 : named), 0, List.of(size));
  }

  /** Replaces {@code count} axes, none of which may have the rows. */
  TensorInfo spliced(int first, int count, List<Long> sizes) {
    if (axis >= first && axis < first + count) {
      throw AnalysisException.acrossRows();
    }
    List<Long> changed = new ArrayList<>(dimensions);
    changed.subList(first, first + count).clear();
    changed.addAll(first, sizes);
    return new TensorInfo(changed, axis < first ? axis : axis - count + sizes.size(), run, null);
  }

  /** The same elements in the same order. The rows must still be within one axis. */
  TensorInfo reshaped(List<Long> target, long rows) {
    if (product(target) != elements()) {
      throw new AnalysisException("asks for a shape that does not fit every batch");
    }
    if (!hasRows()) {
      return new TensorInfo(target, NO_ROWS, 1, integers);
    }
    long stride = run * stride(axis);
    for (int i = 0; i < target.size(); i++) {
      long later = product(target.subList(i + 1, target.size()));
      if (stride % later == 0 && target.get(i) % (stride / later * rows) == 0) {
        return new TensorInfo(target, i, stride / later, null);
      }
    }
    throw new AnalysisException("spreads the batch over several dimensions");
  }
}
