package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;

/** Rows of a call's inputs on their way to becoming tensors. For one thread. */
public final class InputBatch {
  private final InputColumn[] columns;
  private final long[][] shapes;
  private int rows;

  public InputBatch(List<InputColumn> columns) {
    this.columns = columns.toArray(InputColumn[]::new);
    shapes = new long[columns.size()][];
  }

  /** Whether the call's answer for these inputs is null. */
  public boolean isNull(InternalRow inputs) {
    for (int field = 0; field < columns.length; field++) {
      if (columns[field].isNull(inputs, field)) {
        return true;
      }
    }
    return false;
  }

  /**
   * Adds a row, unless its shapes differ from those of the rows before it. Padding would change its
   * answer.
   */
  public boolean add(InternalRow inputs) {
    for (int field = 0; field < columns.length; field++) {
      long[] shape = columns[field].shapeOf(inputs, field);
      if (rows > 0 && !Arrays.equals(shape, shapes[field])) {
        return false;
      }
      shapes[field] = shape;
    }
    for (int field = 0; field < columns.length; field++) {
      columns[field].add(inputs, field, shapes[field]);
    }
    rows++;
    return true;
  }

  public boolean isEmpty() {
    return rows == 0;
  }

  public long sizeInBytes() {
    long bytes = 0;
    for (InputColumn column : columns) {
      bytes += column.sizeInBytes();
    }
    return bytes;
  }

  /** Hands over the tensors, and starts anew. */
  public List<Tensor> take() {
    int taken = rows;
    rows = 0;
    return IntStream.range(0, columns.length)
        .mapToObj(field -> columns[field].take(taken, shapes[field]))
        .toList();
  }
}
