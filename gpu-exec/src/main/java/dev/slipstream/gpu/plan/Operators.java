package dev.slipstream.gpu.plan;

import dev.slipstream.gpu.onnx.Node;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;

/** The table of the ONNX operators that compile. */
final class Operators {
  /** Makes a node's outputs. It may make more than the node asks for: those cost nothing. */
  interface Lowering extends Function<NodeCall, List<Value>> {}

  private static final Operators ALL = new Operators();

  private final Map<String, Lowering> table = new HashMap<>();

  private Operators() {
    ElementwiseOperators.addTo(this);
    ShapeOperators.addTo(this);
    LayerOperators.addTo(this);
    MlOperators.addTo(this);
  }

  /** An operator's name, after its domain unless that is the standard one. */
  static String name(Node node) {
    return node.domain().isEmpty() ? node.operator() : node.domain() + "." + node.operator();
  }

  static Set<String> names() {
    return Collections.unmodifiableSet(ALL.table.keySet());
  }

  static List<Value> lower(NodeCall call) {
    return Objects.requireNonNull(ALL.table.get(name(call.node()))).apply(call);
  }

  void add(String name, Function<NodeCall, Value> lowering) {
    table.put(name, call -> List.of(lowering.apply(call)));
  }

  void addWithOutputs(String name, Lowering lowering) {
    table.put(name, lowering);
  }
}
