package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ModelPort;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.unsafe.types.UTF8String;

/** A map, as DictVectorizer reads it: a sparse row, with its unknown keys left out. */
final class MapColumn extends InputColumn {
  private static final int ABSENT = -1;

  private final MapType type;
  private final Map<Object, Integer> positions = new HashMap<>();

  /** For each of the model's keys, its index in the row's map. */
  private final int[] indexes;

  MapColumn(SqlFunctionTarget target, ModelPort port, DataType given, CallOptions options) {
    super(target, port, options);
    boolean byText = port.mapKeys().get(0) instanceof String;
    if (!(given instanceof MapType map
        && takes(map.valueType())
        && (byText
            ? map.keyType() instanceof StringType
            : map.keyType() instanceof IntegralType))) {
      throw cannotReadFrom(given.simpleString());
    }
    type = map;
    for (Serializable key : port.mapKeys()) {
      positions.put(
          key instanceof String text ? UTF8String.fromString(text) : key, positions.size());
    }
    indexes = new int[positions.size()];
  }

  @Override
  boolean isNull(InternalRow row, int field) {
    return row.isNullAt(field);
  }

  @Override
  long[] shapeOf(InternalRow row, int field) {
    return declared;
  }

  @Override
  void addElements(InternalRow row, int field, long[] shape) {
    MapData map = row.getMap(field);
    Arrays.fill(indexes, ABSENT);
    for (int index = 0; index < map.numElements(); index++) {
      Object key = map.keyArray().get(index, type.keyType());
      Integer position =
          positions.get(key instanceof Number number ? (Object) number.longValue() : key);
      if (position != null) {
        indexes[position] = index;
      }
    }
    elements.reserve(indexes.length);
    for (int position = 0; position < indexes.length; position++) {
      if (indexes[position] == ABSENT) {
        elements.add(absentValue("a map that lacks a key"));
      } else {
        addElement(map.valueArray(), indexes[position], type.valueType(), position);
      }
    }
  }
}
