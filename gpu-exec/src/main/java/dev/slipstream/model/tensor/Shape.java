package dev.slipstream.model.tensor;

import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** A tensor's dimensions. In a {@link ModelPort} some may be {@link #ANY}. */
public record Shape(List<Long> dimensions) implements Serializable {
  public static final long ANY = -1;

  public Shape {
    dimensions = List.copyOf(dimensions);
  }

  public static Shape of(long... dimensions) {
    return new Shape(LongStream.of(dimensions).boxed().toList());
  }

  public int rank() {
    return dimensions.size();
  }

  public long get(int axis) {
    return dimensions.get(axis);
  }

  public long[] toArray() {
    return dimensions.stream().mapToLong(Long::longValue).toArray();
  }

  public long elements() {
    return dimensions.stream().reduce(1L, Math::multiplyExact);
  }

  /** The shape of one row: all but the first dimension. */
  public Shape row() {
    return new Shape(dimensions.subList(1, rank()));
  }

  public Shape withRows(long rows) {
    long[] changed = toArray();
    changed[0] = rows;
    return of(changed);
  }

  public Shape replace(long size, long other) {
    return new Shape(dimensions.stream().map(each -> each == size ? other : each).toList());
  }

  @Override
  public String toString() {
    return dimensions.stream()
        .map(size -> size == ANY ? "?" : size.toString())
        .collect(Collectors.joining(", ", "[", "]"));
  }
}
