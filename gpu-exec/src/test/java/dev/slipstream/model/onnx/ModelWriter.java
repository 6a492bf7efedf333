package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Writes an ONNX model. Values are known by the names that its methods give. */
public final class ModelWriter {
  private final Proto graph = new Proto().add(2, "test");
  private final List<String> description = new ArrayList<>();
  private final int opset;
  private int values;

  public ModelWriter(int opset) {
    this.opset = opset;
  }

  public String input(ElementType type, Shape shape) {
    return input("v" + values++, type, shape);
  }

  public String input(String name, ElementType type, Shape shape) {
    Proto dimensions = new Proto();
    for (int axis = 0; axis < shape.rank(); axis++) {
      long size = shape.get(axis);
      dimensions.add(
          1,
          size == Shape.ANY
              ? new Proto().add(2, axis == 0 ? "batch" : "axis" + axis)
              : new Proto().add(1, size));
    }
    graph.add(11, port(name, new Proto().add(1, OnnxDataTypes.code(type)).add(2, dimensions)));
    description.add(name + " = input " + type + shape);
    return name;
  }

  public ModelWriter output(String name, ElementType type) {
    graph.add(12, port(name, new Proto().add(1, OnnxDataTypes.code(type))));
    description.add("output " + name);
    return this;
  }

  public String constant(Tensor tensor) {
    String name = "v" + values++;
    Proto proto = new Proto().add(8, name).add(1, tensor.shape().dimensions());
    proto.add(2, OnnxDataTypes.code(tensor.type()));
    if (tensor.type() == ElementType.STRING) {
      proto.add(6, tensor.strings());
    } else {
      byte[] raw = new byte[tensor.bytes().remaining()];
      tensor.bytes().get(raw);
      proto.add(9, raw);
    }
    graph.add(5, proto);
    description.add(name + " = constant " + tensor);
    return name;
  }

  public String node(String operator, String... inputs) {
    return node(operator, Map.of(), inputs);
  }

  public String node(String operator, Map<String, ?> attributes, String... inputs) {
    return node(operator, 1, attributes, inputs).get(0);
  }

  /** An operator of another domain than the standard one has that before its name. */
  public List<String> node(
      String operator, int count, Map<String, ?> attributes, String... inputs) {
    List<String> outputs = Stream.generate(() -> "v" + values++).limit(count).toList();
    int dot = operator.lastIndexOf('.');
    Proto node = new Proto().add(1, List.of(inputs)).add(2, outputs);
    node.add(4, operator.substring(dot + 1)).add(7, operator.substring(0, Math.max(dot, 0)));
    new TreeMap<>(attributes).forEach((name, value) -> node.add(5, attribute(name, value)));
    graph.add(1, node);
    description.add(outputs + " = " + operator + List.of(inputs) + attributes);
    return outputs;
  }

  public byte[] bytes() {
    return new Proto()
        .add(1, 9)
        .add(7, graph)
        .add(
            8, List.of(new Proto().add(2, opset), new Proto().add(1, OnnxNode.ML_DOMAIN).add(2, 1)))
        .bytes();
  }

  @Override
  public String toString() {
    return "opset " + opset + "\n" + String.join("\n", description);
  }

  private static Proto port(String name, Proto tensorType) {
    return new Proto().add(1, name).add(2, new Proto().add(1, tensorType));
  }

  private static Proto attribute(String name, Object value) {
    Object element = value instanceof List<?> list ? list.get(0) : value;
    int type = element instanceof Float ? 1 : element instanceof Number ? 2 : 3;
    type += value instanceof List ? 5 : 0;
    return new Proto().add(1, name).add(20, type).add(type + 1, value);
  }
}
