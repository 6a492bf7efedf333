package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ModelPort;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** A struct of plain columns, which go into one wide input in their order. */
final class StructColumn extends InputColumn {
  private final DataType[] types;
  private final long[] shape;

  StructColumn(SqlFunctionTarget target, ModelPort port, StructType struct, CallOptions options) {
    super(target, port, options);
    for (StructField field : struct.fields()) {
      if (!takes(field.dataType()) || openDimensions > 1) {
        throw cannotReadFrom(
            "the column " + field.name() + " of " + field.dataType().simpleString());
      }
    }
    if (openDimensions == 0 && struct.size() != fixedElements) {
      throw new IllegalArgumentException(
          "%s needs %d values, and the call gives the %d columns %s"
              .formatted(label, fixedElements, struct.size(), List.of(struct.fieldNames())));
    }
    types = Stream.of(struct.fields()).map(StructField::dataType).toArray(DataType[]::new);
    shape = flatShape(types.length);
  }

  @Override
  boolean isNull(InternalRow row, int field) {
    return row.isNullAt(field) || (!passesNulls && row.getStruct(field, types.length).anyNull());
  }

  @Override
  long[] shapeOf(InternalRow row, int field) {
    return shape;
  }

  @Override
  void addElements(InternalRow row, int field, long[] rowShape) {
    InternalRow columns = row.getStruct(field, types.length);
    elements.reserve(types.length);
    for (int index = 0; index < types.length; index++) {
      addElement(columns, index, types[index], index);
    }
  }
}
