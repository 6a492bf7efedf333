package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** A batch's output tensors as Catalyst values, a row at a time. */
public final class OutputRows {
  private final List<IntFunction<Object>> outputs = new ArrayList<>();

  public OutputRows(SqlFunctionTarget target, List<Tensor> tensors) {
    for (ModelPort port : target.signature().outputs()) {
      outputs.add(readerOf(target, port, tensors.get(outputs.size())));
    }
  }

  public static DataType typeOf(ModelSignature signature) {
    List<ModelPort> ports = signature.outputs();
    if (ports.size() == 1) {
      return typeOf(ports.get(0));
    }
    return DataTypes.createStructType(
        ports.stream()
            .map(port -> DataTypes.createStructField(port.name(), typeOf(port), false))
            .toList());
  }

  private static DataType typeOf(ModelPort port) {
    DataType type = typeOf(port.type());
    if (!port.mapKeys().isEmpty()) {
      boolean byText = port.mapKeys().get(0) instanceof String;
      return DataTypes.createMapType(
          byText ? DataTypes.StringType : DataTypes.LongType, type, false);
    }
    for (int level = port.arrayLevels(); level > 0; level--) {
      type = new ArrayType(type, false);
    }
    return type;
  }

  static DataType typeOf(ElementType type) {
    return switch (type) {
      case FLOAT -> DataTypes.FloatType;
      case DOUBLE -> DataTypes.DoubleType;
      case INT8 -> DataTypes.ByteType;
      case UINT8, INT16 -> DataTypes.ShortType;
      case INT32 -> DataTypes.IntegerType;
      case INT64 -> DataTypes.LongType;
      case BOOL -> DataTypes.BooleanType;
      case STRING -> DataTypes.StringType;
    };
  }

  public Object get(int row) {
    if (outputs.size() == 1) {
      return outputs.get(0).apply(row);
    }
    Object[] fields = new Object[outputs.size()];
    Arrays.setAll(fields, field -> outputs.get(field).apply(row));
    return new GenericInternalRow(fields);
  }

  private static IntFunction<Object> readerOf(
      SqlFunctionTarget target, ModelPort port, Tensor tensor) {
    Shape row = tensor.shape().row();
    int width = Math.toIntExact(row.elements());
    int depth = port.arrayLevels();
    boolean isMap = !port.mapKeys().isEmpty();
    boolean fits =
        isMap
            ? width == port.mapKeys().size()
            : depth == 0 ? width == 1 : depth == 1 || depth == row.rank();
    if (!fits || tensor.type() != port.type()) {
      throw new IllegalStateException(
          "%s declares output '%s' as %s %s, but gave %s"
              .formatted(target, port.name(), port.type(), port.shape(), tensor));
    }
    Values values = new Values(tensor, tensor.bytes());
    if (isMap) {
      Stream<Object> sqlKeys =
          port.mapKeys().stream()
              .map(key -> key instanceof String text ? UTF8String.fromString(text) : (Object) key);
      ArrayData keys = new GenericArrayData(sqlKeys.toArray());
      return index -> new ArrayBasedMapData(keys, values.array(index * width, width));
    }
    if (depth == 0) {
      return values::scalar;
    }
    long[] dimensions = depth == 1 ? new long[] {width} : row.toArray();
    return index -> values.nested(index, dimensions, 0);
  }

  /** Reads a tensor by the index of an element. */
  private record Values(Tensor tensor, ByteBuffer bytes) {
    Object scalar(int index) {
      int at = index * tensor.type().bytes();
      return switch (tensor.type()) {
        case FLOAT -> bytes.getFloat(at);
        case DOUBLE -> bytes.getDouble(at);
        case INT8 -> bytes.get(at);
        case UINT8 -> (short) Byte.toUnsignedInt(bytes.get(at));
        case INT16 -> bytes.getShort(at);
        case INT32 -> bytes.getInt(at);
        case INT64 -> bytes.getLong(at);
        case BOOL -> bytes.get(at) != 0;
        case STRING -> UTF8String.fromString(tensor.strings().get(index));
      };
    }

    ArrayData array(int first, int length) {
      ElementType type = tensor.type();
      if (type == ElementType.STRING || type == ElementType.UINT8 || !bytes.hasArray()) {
        return new GenericArrayData(
            IntStream.range(first, first + length).mapToObj(this::scalar).toArray());
      }
      int offset = Platform.BYTE_ARRAY_OFFSET + bytes.arrayOffset() + first * type.bytes();
      return UnsafeArrayData.fromPrimitiveArray(bytes.array(), offset, length, type.bytes());
    }

    /** The array with this index among all those of its level. */
    ArrayData nested(int index, long[] dimensions, int level) {
      int length = (int) dimensions[level];
      if (level == dimensions.length - 1) {
        return array(index * length, length);
      }
      return new GenericArrayData(
          IntStream.range(0, length)
              .mapToObj(inner -> nested(index * length + inner, dimensions, level + 1))
              .toArray());
    }
  }
}
