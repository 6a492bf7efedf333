package dev.slipstream.model.text;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** A file of named tensors: the length of a JSON header, the header, and the data. */
final class SafetensorsFile {
  private record DataType(String onnxName, int bytes) {}

  private static final Map<String, DataType> TYPES =
      Map.of(
          "F64", new DataType("DOUBLE", 8),
          "F32", new DataType("FLOAT", 4),
          "F16", new DataType("FLOAT16", 2),
          "BF16", new DataType("BFLOAT16", 2));

  private final JsonFile header;
  private final ByteString data;

  SafetensorsFile(String name, byte[] bytes) throws IOException {
    long length =
        bytes.length < Long.BYTES
            ? -1
            : ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getLong();
    if (length < 0 || length > bytes.length - Long.BYTES) {
      throw new IOException(name + " is no safetensors file, or is a truncated one");
    }
    int start = Long.BYTES + (int) length;
    header = JsonFile.parse(name, Arrays.copyOfRange(bytes, Long.BYTES, start));
    data = UnsafeByteOperations.unsafeWrap(bytes).substring(start);
  }

  /** One that must be there, with this shape. */
  TensorProto.Builder tensor(String key, Shape shape) throws IOException {
    JsonFile entry = header.part(key);
    DataType type = TYPES.get(entry.part("dtype").asText());
    if (type == null || !numbers(entry.part("shape")).equals(shape.dimensions())) {
      throw header.fault("has no " + key + " of floats " + shape);
    }
    List<Long> range = numbers(entry.part("data_offsets"));
    if (range.size() != 2
        || range.get(0) < 0
        || range.get(1) > data.size()
        || shape.elements() > data.size()
        || range.get(1) - range.get(0) != shape.elements() * type.bytes) {
      throw header.fault("lacks the data of " + key);
    }
    return TensorProto.newBuilder()
        .setDataType(OnnxDataTypes.code(type.onnxName))
        .addAllDims(shape.dimensions())
        .setRawData(data.substring(range.get(0).intValue(), range.get(1).intValue()));
  }

  /** What is no whole number counts as -1. */
  private static List<Long> numbers(JsonFile list) {
    return list.items().stream()
        .map(item -> item.asText().matches("[0-9]{1,18}") ? Long.parseLong(item.asText()) : -1)
        .toList();
  }
}
