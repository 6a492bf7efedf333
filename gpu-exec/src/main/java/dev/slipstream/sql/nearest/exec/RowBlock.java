package dev.slipstream.sql.nearest.exec;

import dev.slipstream.search.Vectors;
import dev.slipstream.sql.engine.ArrayNulls;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/**
 * Rows that are searched together.
 *
 * @param first how many rows of their side came before them
 */
public record RowBlock(List<InternalRow> rows, int vectorOrdinal, long first) implements Vectors {
  /** Null if an element is. */
  public static float @Nullable [] elementsOf(ArrayData vector) {
    return ArrayNulls.hasNull(vector) ? null : vector.toFloatArray();
  }

  @Nullable ArrayData vector(int row) {
    return rows.get(row).getArray(vectorOrdinal);
  }

  @Override
  public int size() {
    return rows.size();
  }

  @Override
  public int length(int row) {
    ArrayData vector = vector(row);
    return vector == null ? NULL : vector.numElements();
  }

  @Override
  public float @Nullable [] elements(int row) {
    ArrayData vector = vector(row);
    return vector == null ? null : elementsOf(vector);
  }
}
