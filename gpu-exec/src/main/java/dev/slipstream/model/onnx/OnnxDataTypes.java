package dev.slipstream.model.onnx;

import dev.slipstream.model.onnx.proto.AttributeProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.onnx.proto.TensorShapeProto;
import dev.slipstream.model.onnx.proto.TypeProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** ONNX's numbers for element types, and the typed parts that a written model needs. */
public final class OnnxDataTypes {
  private static final List<String> NAMES =
      List.of(
          ("UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32"
                  + " UINT64 COMPLEX64 COMPLEX128 BFLOAT16")
              .split(" "));

  public static final int FLOAT16 = code("FLOAT16");

  private OnnxDataTypes() {}

  /** Empty for a type that {@link ElementType} lacks. */
  public static Optional<ElementType> elementType(long code) {
    return Arrays.stream(ElementType.values()).filter(type -> code(type) == code).findFirst();
  }

  public static int code(ElementType type) {
    return code(type.name());
  }

  public static int code(String name) {
    return NAMES.indexOf(name);
  }

  public static String name(long code) {
    return code >= 0 && code < NAMES.size() ? NAMES.get((int) code) : "number " + code;
  }

  public static AttributeProto integerAttribute(String name, int value) {
    return AttributeProto.newBuilder()
        .setName(name)
        .setType(AttributeProto.AttributeType.INT)
        .setI(value)
        .build();
  }

  public static AttributeProto integersAttribute(String name, List<Long> values) {
    return AttributeProto.newBuilder()
        .setName(name)
        .setType(AttributeProto.AttributeType.INTS)
        .addAllInts(values)
        .build();
  }

  /** A scalar until it is given dimensions. */
  public static TensorProto.Builder tensor(ElementType type) {
    return TensorProto.newBuilder().setDataType(code(type));
  }

  public static TypeProto tensorOf(ElementType type, Shape shape) {
    TypeProto.Builder result = tensorOf(type).toBuilder();
    TensorShapeProto.Builder dimensions = result.getTensorTypeBuilder().getShapeBuilder();
    for (long size : shape.dimensions()) {
      TensorShapeProto.Dimension.Builder dimension = dimensions.addDimBuilder();
      if (size != Shape.ANY) {
        dimension.setDimValue(size);
      }
    }
    return result.build();
  }

  /** The type of a tensor of any shape. */
  public static TypeProto tensorOf(ElementType type) {
    return TypeProto.newBuilder()
        .setTensorType(TypeProto.Tensor.newBuilder().setElemType(code(type)))
        .build();
  }
}
