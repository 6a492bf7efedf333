package dev.slipstream.gpu.cpu.rows;

import java.util.Collections;
import java.util.List;
import java.util.stream.LongStream;

/** Operators that combine the elements along some axes. */
final class Reductions {
  private static final int OPSET_OF_SOFTMAX_ON_ONE_AXIS = 13;

  private Reductions() {}

  static void addTo(Rule.Table rules) {
    rules.one(
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
            + " ReduceSum ReduceSumSquare",
        Reductions::reduce);
    rules.one("ArgMax ArgMin", call -> reduce(call, List.of(call.integer("axis", 0))));
    rules.many("TopK", Reductions::topK);
    rules.one("Softmax LogSoftmax Hardmax", Reductions::softmax);
    rules.one("LpNormalization", call -> along(call, call.integer("axis", -1)));
    rules.one("CumSum", call -> along(call, call.constants(1).get(0)));
    rules.one(
        "LayerNormalization RMSNormalization SimplifiedLayerNormalization", Reductions::normalize);
  }

  private static Value reduce(Call call) {
    List<Long> axes = call.constants(1, "axes");
    if (axes.isEmpty() && call.integer("noop_with_empty_axes", 0) == 0) {
      axes = LongStream.range(0, call.data(0).rank()).boxed().toList();
    }
    return reduce(call, axes);
  }

  private static Value reduce(Call call, List<Long> named) {
    Value input = call.data(0);
    List<Integer> axes = named.stream().map(input::resolve).toList();
    List<Long> left = call.integer("keepdims", 1) == 0 ? List.of() : List.of(1L);
    Value result = input.mapped();
    for (int axis = input.rank() - 1; axis >= 0; axis--) {
      if (axes.contains(axis)) {
        result = result.spliced(axis, 1, left);
      }
    }
    return result;
  }

  private static List<Value> topK(Call call) {
    long count = call.constants(1, "k").get(0);
    return Collections.nCopies(2, call.data(0).resized(call.integer("axis", -1), count));
  }

  private static Value softmax(Call call) {
    return call.opset() < OPSET_OF_SOFTMAX_ON_ONE_AXIS
        ? call.data(0).withinRowFrom(call.integer("axis", 1)).mapped()
        : along(call, call.integer("axis", -1));
  }

  private static Value along(Call call, long axis) {
    call.data(0).withinRow(axis);
    return call.data(0).mapped();
  }

  private static Value normalize(Call call) {
    call.data(0).withinRowFrom(call.integer("axis", -1));
    return Combination.broadcast(call.all());
  }
}
