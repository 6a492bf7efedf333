package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Writes a model from statements that end in semicolons:
 *
 * <pre>
 * in x FLOAT ?,4;  w = weights 4,3;  axes = ints 1;  k = int 2;
 * p = MatMul x w;  y = ReduceSum p axes keepdims=0;  out y FLOAT
 * </pre>
 *
 * An attribute is an integer, {@code [1,2]}, {@code [0.5]}, {@code 'text} or {@code ['a,'b]}. An
 * input that is left out is {@code _}. Weights are seeded random floats.
 */
public final class ModelText {
  /** A protobuf message. */
  private static final class Fields {
    private final UnknownFieldSet.Builder fields = UnknownFieldSet.newBuilder();

    Fields add(int number, Object value) {
      UnknownFieldSet.Field.Builder field = UnknownFieldSet.Field.newBuilder();
      if (value instanceof Float real) {
        field.addFixed32(Float.floatToIntBits(real));
      } else if (value instanceof Number integer) {
        field.addVarint(integer.longValue());
      } else {
        field.addLengthDelimited(
            value instanceof Fields nested
                ? nested.fields.build().toByteString()
                : ByteString.copyFromUtf8((String) value));
      }
      fields.mergeField(number, field.build());
      return this;
    }
  }

  private ModelText() {}

  public static Path write(Path folder, String text) throws IOException {
    Fields graph = new Fields().add(2, "test");
    for (String statement : text.split(";")) {
      List<String> words = List.of(statement.strip().split("\\s+"));
      int equals = words.indexOf("=");
      if (equals < 0) {
        graph.add(words.get(0).equals("in") ? 11 : 12, port(words));
      } else if (Character.isLowerCase(words.get(2).charAt(0))
          && equals == 1
          && !words.get(2).contains(".")) {
        graph.add(5, constant(words.get(0), words.get(2), words.get(3)));
      } else {
        graph.add(1, node(words.subList(0, equals), words.subList(equals + 1, words.size())));
      }
    }
    Fields model = new Fields().add(1, 9).add(7, graph);
    Map.of("", 20, "ai.onnx.ml", 3, "com.microsoft", 1)
        .forEach((domain, version) -> model.add(8, new Fields().add(1, domain).add(2, version)));
    return Files.write(
        Files.createTempFile(folder, "model", ".onnx"), model.fields.build().toByteArray());
  }

  private static Fields port(List<String> words) {
    Fields port = new Fields().add(1, words.get(1));
    if (words.size() == 2) {
      return port;
    }
    Fields tensor = new Fields().add(1, OnnxDataTypes.code(ElementType.valueOf(words.get(2))));
    if (words.size() > 3) {
      Fields shape = new Fields();
      for (String size : words.get(3).split(",")) {
        shape.add(1, size.equals("?") ? new Fields() : new Fields().add(1, Long.valueOf(size)));
      }
      tensor.add(2, shape);
    }
    return port.add(2, new Fields().add(1, tensor));
  }

  private static Fields constant(String name, String kind, String list) {
    Fields tensor = new Fields().add(8, name);
    List<String> items = List.of(list.split(","));
    if (kind.equals("weights")) {
      Shape shape = new Shape(items.stream().map(Long::valueOf).toList());
      shape.dimensions().forEach(size -> tensor.add(1, size));
      new Random(name.hashCode())
          .doubles(shape.elements(), 0.1, 1)
          .forEach(value -> tensor.add(4, (float) value));
      return tensor.add(2, 1);
    }
    if (!kind.equals("int")) {
      tensor.add(1, items.size());
    }
    if (kind.equals("floats")) {
      items.forEach(item -> tensor.add(4, Float.valueOf(item)));
      return tensor.add(2, 1);
    }
    items.forEach(item -> tensor.add(7, Long.valueOf(item)));
    return tensor.add(2, 7);
  }

  private static Fields node(List<String> outputs, List<String> words) {
    int dot = words.get(0).lastIndexOf('.');
    Fields node = new Fields().add(4, words.get(0).substring(dot + 1));
    node.add(7, words.get(0).substring(0, Math.max(0, dot)));
    outputs.forEach(output -> node.add(2, output));
    for (String word : words.subList(1, words.size())) {
      String[] parts = word.split("=", 2);
      if (parts.length == 2) {
        node.add(5, attribute(parts[0], parts[1]));
      } else {
        node.add(1, word.equals("_") ? "" : word);
      }
    }
    return node;
  }

  private static Fields attribute(String name, String value) {
    boolean many = value.startsWith("[");
    int kind = value.contains("'") ? 3 : value.contains(".") ? 1 : 2;
    Fields attribute = new Fields().add(1, name).add(20, many ? kind + 5 : kind);
    for (String item :
        many ? value.substring(1, value.length() - 1).split(",") : new String[] {value}) {
      Object parsed =
          switch (kind) {
            case 1 -> Float.valueOf(item);
            case 2 -> Long.valueOf(item);
            default -> item.substring(1);
          };
      attribute.add(many ? kind + 6 : kind + 1, parsed);
    }
    return attribute;
  }
}
