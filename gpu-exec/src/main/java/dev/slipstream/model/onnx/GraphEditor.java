package dev.slipstream.model.onnx;

import com.google.protobuf.ByteString;
import dev.slipstream.model.onnx.proto.AttributeProto;
import dev.slipstream.model.onnx.proto.GraphProto;
import dev.slipstream.model.onnx.proto.ModelProto;
import dev.slipstream.model.onnx.proto.NodeProto;
import dev.slipstream.model.onnx.proto.OperatorSetIdProto;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** Rewrites a model's main graph. The weights are never copied before the result is written. */
public final class GraphEditor {
  private static final int OPSET_OF_AXES_AS_INPUT = 18;

  private final ModelProto.Builder model;
  private final GraphProto.Builder graph;
  private final String prefix;
  private int values;

  /** The {@code purpose} keeps the names of new values apart from those of another rewrite. */
  public GraphEditor(byte[] bytes, String purpose) throws IOException {
    model = ModelParser.parseWhole(bytes).toBuilder();
    graph = model.getGraphBuilder();
    prefix = "slipstream." + purpose + ".";
  }

  public GraphProto.Builder graph() {
    return graph;
  }

  /** That of the standard operators, or 0. */
  public long opset() {
    return model.getOpsetImportList().stream()
        .filter(opset -> GraphReader.domain(opset.getDomain()).isEmpty())
        .reduce((earlier, later) -> later)
        .map(OperatorSetIdProto::getVersion)
        .orElse(0L);
  }

  /**
   * Converters of classical models declare an old opset, or none, as they use next to nothing of
   * it.
   */
  public void raiseOpsetTo(int least) {
    if (opset() == 0) {
      model.addOpsetImportBuilder();
    }
    model.getOpsetImportBuilderList().stream()
        .filter(opset -> GraphReader.domain(opset.getDomain()).isEmpty())
        .forEach(opset -> opset.setVersion(Math.max(least, opset.getVersion())));
  }

  /** The names of the initializers that have this type. */
  public Set<String> initializersOf(ElementType type) throws IOException {
    Set<String> names = new HashSet<>();
    for (ByteString bytes : graph.getInitializerList()) {
      TensorProto tensor = ModelParser.parseInitializer(bytes);
      if (tensor.getDataType() == OnnxDataTypes.code(type)) {
        names.add(tensor.getName());
      }
    }
    return names;
  }

  /** Appends a node, and returns the name of its output. */
  public String node(String operator, List<String> inputs, AttributeProto... attributes) {
    return nodeTo(prefix + values++, operator, inputs, attributes);
  }

  public String nodeTo(
      String output, String operator, List<String> inputs, AttributeProto... attributes) {
    graph
        .addNodeBuilder()
        .setOpType(operator)
        .addAllInput(inputs)
        .addOutput(output)
        .addAllAttribute(List.of(attributes));
    return output;
  }

  public String cast(String value, ElementType type) {
    return node(
        "Cast", List.of(value), OnnxDataTypes.integerAttribute("to", OnnxDataTypes.code(type)));
  }

  /** What is at index 0 of an axis, which stays, with size 1. */
  public String first(String value, int axis) {
    return node(
        "Gather", List.of(value, integers(0)), OnnxDataTypes.integerAttribute("axis", axis));
  }

  /** ReduceMean or ReduceMax. The axis stays, with size 1. */
  public String reduce(String operator, String value, long axis) {
    return opset() >= OPSET_OF_AXES_AS_INPUT
        ? node(operator, List.of(value, integers(axis)))
        : node(operator, List.of(value), OnnxDataTypes.integersAttribute("axes", List.of(axis)));
  }

  public String constant(TensorProto.Builder tensor) {
    return node(
        "Constant",
        List.of(),
        AttributeProto.newBuilder()
            .setName("value")
            .setType(AttributeProto.AttributeType.TENSOR)
            .setT(tensor)
            .build());
  }

  public String integers(long... vector) {
    return constant(
        OnnxDataTypes.tensor(ElementType.INT64)
            .addDims(vector.length)
            .addAllInt64Data(Shape.of(vector).dimensions()));
  }

  public String scalar(float value) {
    return constant(OnnxDataTypes.tensor(ElementType.FLOAT).addFloatData(value));
  }

  /** Drops each node that matches. What {@code replacement} appends for it stands in its place. */
  public void replaceNodes(Predicate<NodeProto> matches, Consumer<NodeProto> replacement) {
    for (NodeProto node : takeNodes()) {
      if (matches.test(node)) {
        replacement.accept(node);
      } else {
        graph.addNode(node);
      }
    }
  }

  /** What {@code nodes} appends comes before all others. */
  public void prepend(Runnable nodes) {
    List<NodeProto> others = takeNodes();
    nodes.run();
    graph.addAllNode(others);
  }

  private List<NodeProto> takeNodes() {
    List<NodeProto> nodes = List.copyOf(graph.getNodeList());
    graph.clearNode();
    return nodes;
  }

  /** Makes all nodes know these ports by new names, so that other nodes can stand between. */
  public UnaryOperator<String> detach(Collection<String> ports) {
    Map<String, String> names = new HashMap<>();
    ports.forEach(port -> names.put(port, prefix + values++));
    UnaryOperator<String> renamed = name -> names.getOrDefault(name, name);
    rename(graph, renamed);
    return renamed;
  }

  private static void rename(GraphProto.Builder graph, UnaryOperator<String> renamed) {
    graph.getValueInfoBuilderList().forEach(value -> value.setName(renamed.apply(value.getName())));
    for (NodeProto.Builder node : graph.getNodeBuilderList()) {
      List<String> inputs = node.getInputList().stream().map(renamed).toList();
      List<String> outputs = node.getOutputList().stream().map(renamed).toList();
      node.clearInput().addAllInput(inputs).clearOutput().addAllOutput(outputs);
      node.getAttributeBuilderList().stream()
          .filter(AttributeProto.Builder::hasG)
          .forEach(attribute -> rename(attribute.getGBuilder(), renamed));
    }
  }

  public ModelProto build() {
    return model.build();
  }
}
