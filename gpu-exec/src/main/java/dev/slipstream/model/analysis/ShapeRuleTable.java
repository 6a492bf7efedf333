package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** The shape rules of all ONNX operators that have one. */
final class ShapeRuleTable {
  record OperatorRules(AxesRule axes, ShapeRule outputs) {}

  private static final ShapeRuleTable ALL = new ShapeRuleTable();

  private final Map<String, OperatorRules> rules = new HashMap<>();

  private ShapeRuleTable() {
    ElementwiseRules.addTo(this);
    MatMulRules.addTo(this);
    ReshapeRules.addTo(this);
    SelectionRules.addTo(this);
    ReductionRules.addTo(this);
    ConvAndRnnRules.addTo(this);
    ClassicalMlRules.addTo(this);
    TextRules.addTo(this);
    ScanRule.addTo(this);
  }

  static OperatorRules forNode(OnnxNode node) {
    OperatorRules found = ALL.rules.get(node.qualifiedOperator());
    if (found == null) {
      throw new AnalysisException("is not an operator that is known to keep rows apart");
    }
    return found;
  }

  /** Operators are separated by spaces. Those of another domain start with it and a dot. */
  void many(String operators, AxesRule axes, ShapeRule rule) {
    Stream.of(operators.split(" ")).forEach(name -> rules.put(name, new OperatorRules(axes, rule)));
  }

  void many(String operators, ShapeRule rule) {
    many(operators, AxesRule.NONE, rule);
  }

  /** For operators of which one output is understood. */
  void one(String operators, AxesRule axes, Function<NodeContext, TensorInfo> rule) {
    many(operators, axes, call -> List.of(rule.apply(call)));
  }

  void one(String operators, Function<NodeContext, TensorInfo> rule) {
    one(operators, AxesRule.NONE, rule);
  }
}
