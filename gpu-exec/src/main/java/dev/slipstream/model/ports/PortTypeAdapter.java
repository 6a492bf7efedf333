package dev.slipstream.model.ports;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.ValueInfo;
import dev.slipstream.model.onnx.proto.TypeProto;
import dev.slipstream.model.onnx.proto.ValueInfoProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/**
 * Turns ports of other types into the tensors that engines have: a map into a value for each key, a
 * sequence into numbered outputs, and 16-bit floats into floats.
 */
final class PortTypeAdapter {
  private static final Set<Integer> HALVES = codes("FLOAT16", "BFLOAT16");
  private static final Set<Integer> REALS = codes("FLOAT", "DOUBLE");
  private static final Set<Integer> INTEGERS = codes("INT32", "INT64");

  /** The first whose Cast names its type by number, and which ONNX Runtime promises to load. */
  private static final int LEAST_OPSET = 7;

  private final GraphEditor editor;
  private final OnnxGraph original;
  private final Map<String, OnnxNode> producers;
  private final Map<String, List<Serializable>> keys = new HashMap<>();

  PortTypeAdapter(GraphEditor editor, OnnxGraph original) {
    this.editor = editor;
    this.original = original;
    producers = original.producers();
  }

  /** Returns whether anything has changed. */
  boolean adapt() {
    boolean hadMaps = vectorizeMaps();
    boolean hadSequences = splitSequences();
    boolean hadIntegers = admitNan();
    boolean hadHalfInputs = widenInputs();
    boolean hadHalfOutputs = widenOutputs();
    editor.raiseOpsetTo(LEAST_OPSET);
    return hadMaps || hadSequences || hadIntegers || hadHalfInputs || hadHalfOutputs;
  }

  /** Empty unless the input was a map. */
  List<Serializable> keysOf(String input) {
    return keys.getOrDefault(input, List.of());
  }

  /** ONNX Runtime takes one map at a time, so the caller does the work of DictVectorizer. */
  private boolean vectorizeMaps() {
    Map<String, ValueInfoProto.Builder> maps = new HashMap<>();
    editor.graph().getInputBuilderList().stream()
        .filter(input -> input.getType().hasMapType())
        .forEach(input -> maps.put(input.getName(), input));
    for (OnnxNode node : original.nodes()) {
      ValueInfoProto.Builder input = isVectorizer(node) ? maps.get(node.inputs().get(0)) : null;
      if (input == null) {
        continue;
      }
      List<Serializable> vocabulary = new ArrayList<>(node.strings("string_vocabulary"));
      if (vocabulary.isEmpty()) {
        vocabulary.addAll(node.integers("int64_vocabulary"));
      }
      Optional<ElementType> type =
          OnnxDataTypes.elementType(
              input.getType().getMapType().getValueType().getTensorType().getElemType());
      if (type.isEmpty()
          || type.get() == ElementType.STRING
          || vocabulary.isEmpty()
          || Set.copyOf(vocabulary).size() < vocabulary.size()
          || keys.put(input.getName(), vocabulary) != null) {
        throw new IllegalArgumentException(
            "the model's input '%s' is a map, which must hold numbers, and go to one DictVectorizer with distinct keys"
                .formatted(input.getName()));
      }
      input.setType(OnnxDataTypes.tensorOf(type.get(), Shape.of(Shape.ANY, vocabulary.size())));
    }
    if (keys.isEmpty()) {
      return false;
    }
    editor.replaceNodes(
        node ->
            node.getOpType().equals("DictVectorizer")
                && node.getInputCount() == 1
                && node.getOutputCount() == 1
                && keys.containsKey(node.getInput(0)),
        node -> editor.nodeTo(node.getOutput(0), "Identity", node.getInputList()));
    // The shapes that it notes are those of one row.
    editor.graph().clearValueInfo();
    return true;
  }

  private static boolean isVectorizer(OnnxNode node) {
    return node.qualifiedOperator().equals(OnnxNode.ML_DOMAIN + ".DictVectorizer")
        && node.inputs().size() == 1;
  }

  /** The parts may differ in width, as the classes of a multi-output classifier do. */
  private boolean splitSequences() {
    List<ValueInfoProto> outputs = List.copyOf(editor.graph().getOutputList());
    editor.graph().clearOutput();
    boolean changed = false;
    for (ValueInfoProto output : outputs) {
      OnnxNode node = producers.get(output.getName());
      if (node == null || !node.qualifiedOperator().equals("SequenceConstruct")) {
        editor.graph().addOutput(output);
        continue;
      }
      changed = true;
      TypeProto element =
          TypeProto.newBuilder()
              .setTensorType(
                  TypeProto.Tensor.newBuilder()
                      .setElemType(
                          output
                              .getType()
                              .getSequenceType()
                              .getElemType()
                              .getTensorType()
                              .getElemType()))
              .build();
      editor.replaceNodes(each -> each.getOutputList().contains(output.getName()), each -> {});
      for (int index = 0; index < node.inputs().size(); index++) {
        String part =
            editor.nodeTo(
                output.getName() + "_" + index, "Identity", List.of(node.inputs().get(index)));
        editor.graph().addOutputBuilder().setName(part).setType(element);
      }
    }
    return changed;
  }

  /**
   * A pipeline casts its integer columns to floats for its imputer, so they may come as doubles,
   * and be NaN.
   */
  private boolean admitNan() {
    if (original.nodes().stream().noneMatch(node -> node.operator().equals("Imputer"))
        || original.nodes().stream().anyMatch(node -> !node.subgraphs().isEmpty())) {
      return false;
    }
    Map<String, Boolean> isOnlyCast = new HashMap<>();
    original.outputs().forEach(output -> isOnlyCast.put(output.name(), false));
    for (OnnxNode node : original.nodes()) {
      boolean casts =
          node.qualifiedOperator().equals("Cast") && REALS.contains((int) node.integer("to", 0));
      node.inputs().forEach(input -> isOnlyCast.merge(input, casts, Boolean::logicalAnd));
    }
    Set<String> given =
        original.inputs().stream()
            .map(ValueInfo::name)
            .filter(name -> isOnlyCast.getOrDefault(name, false))
            .collect(Collectors.toSet());
    List<ValueInfoProto.Builder> inputs =
        portsOf(INTEGERS, editor.graph().getInputBuilderList(), given);
    inputs.forEach(input -> declare(input, ElementType.DOUBLE));
    return !inputs.isEmpty();
  }

  private boolean widenInputs() {
    Set<String> given = original.inputs().stream().map(ValueInfo::name).collect(Collectors.toSet());
    List<ValueInfoProto.Builder> inputs =
        portsOf(HALVES, editor.graph().getInputBuilderList(), given);
    if (inputs.isEmpty()) {
      return false;
    }
    UnaryOperator<String> inner = editor.detach(names(inputs));
    editor.prepend(
        () ->
            inputs.forEach(
                input ->
                    editor.nodeTo(
                        inner.apply(input.getName()),
                        "Cast",
                        List.of(input.getName()),
                        OnnxDataTypes.integerAttribute("to", typeOf(input)))));
    inputs.forEach(input -> declare(input, ElementType.FLOAT));
    return true;
  }

  private boolean widenOutputs() {
    List<ValueInfoProto.Builder> outputs =
        portsOf(HALVES, editor.graph().getOutputBuilderList(), producers.keySet());
    if (outputs.isEmpty()) {
      return false;
    }
    UnaryOperator<String> inner = editor.detach(names(outputs));
    for (ValueInfoProto.Builder output : outputs) {
      declare(output, ElementType.FLOAT);
      editor.nodeTo(
          output.getName(),
          "Cast",
          List.of(inner.apply(output.getName())),
          OnnxDataTypes.integerAttribute("to", typeOf(output)));
    }
    return true;
  }

  private static List<ValueInfoProto.Builder> portsOf(
      Set<Integer> types, List<ValueInfoProto.Builder> ports, Set<String> among) {
    return ports.stream()
        .filter(port -> types.contains(typeOf(port)) && among.contains(port.getName()))
        .toList();
  }

  private static List<String> names(List<ValueInfoProto.Builder> ports) {
    return ports.stream().map(ValueInfoProto.Builder::getName).toList();
  }

  private static int typeOf(ValueInfoProto.Builder port) {
    return port.getType().getTensorType().getElemType();
  }

  private static void declare(ValueInfoProto.Builder port, ElementType type) {
    port.getTypeBuilder().getTensorTypeBuilder().setElemType(OnnxDataTypes.code(type));
  }

  private static Set<Integer> codes(String one, String other) {
    return Set.of(OnnxDataTypes.code(one), OnnxDataTypes.code(other));
  }
}
