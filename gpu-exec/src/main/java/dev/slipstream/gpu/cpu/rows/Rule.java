package dev.slipstream.gpu.cpu.rows;

import dev.slipstream.gpu.onnx.Node;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** Gives what is known about a node's outputs, or throws {@link NoProof}. */
@FunctionalInterface
interface Rule {
  List<Value> apply(Call call);

  /** The rules, by operator. */
  final class Table {
    private final Map<String, Rule> rules = new HashMap<>();

    /** Operators are separated by spaces. Those of another domain start with it and a dot. */
    void many(String operators, Rule rule) {
      Stream.of(operators.split(" ")).forEach(operator -> rules.put(operator, rule));
    }

    /** For operators of which one output is understood. */
    void one(String operators, Function<Call, Value> rule) {
      many(operators, call -> List.of(rule.apply(call)));
    }

    Rule forNode(Node node) {
      Rule rule =
          rules.get(
              node.domain().isEmpty() ? node.operator() : node.domain() + "." + node.operator());
      if (rule == null) {
        throw new NoProof("is not an operator that is known to keep rows apart");
      }
      return rule;
    }
  }
}
