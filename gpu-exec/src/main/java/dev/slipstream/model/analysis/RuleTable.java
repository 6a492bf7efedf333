package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.Node;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** The shape rules of all ONNX operators that have one. */
final class RuleTable {
  record OperatorRules(AxesRule axes, Rule outputs) {}

  private static final RuleTable ALL = new RuleTable();

  private final Map<String, OperatorRules> rules = new HashMap<>();

  private RuleTable() {
    Elementwise.addTo(this);
    Products.addTo(this);
    Reshapes.addTo(this);
    Selections.addTo(this);
    Reductions.addTo(this);
    Layers.addTo(this);
    ClassicalMl.addTo(this);
    Texts.addTo(this);
    Scans.addTo(this);
  }

  static OperatorRules forNode(Node node) {
    OperatorRules found = ALL.rules.get(node.qualifiedOperator());
    if (found == null) {
      throw new NoProof("is not an operator that is known to keep rows apart");
    }
    return found;
  }

  /** Operators are separated by spaces. Those of another domain start with it and a dot. */
  void many(String operators, AxesRule axes, Rule rule) {
    Stream.of(operators.split(" ")).forEach(name -> rules.put(name, new OperatorRules(axes, rule)));
  }

  void many(String operators, Rule rule) {
    many(operators, AxesRule.NONE, rule);
  }

  /** For operators of which one output is understood. */
  void one(String operators, AxesRule axes, Function<Call, Value> rule) {
    many(operators, axes, call -> List.of(rule.apply(call)));
  }

  void one(String operators, Function<Call, Value> rule) {
    one(operators, AxesRule.NONE, rule);
  }
}
