package dev.slipstream.model.analysis;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Operators that combine the elements along some axes. */
final class Reductions {
  private static final int OPSET_OF_SOFTMAX_ON_ONE_AXIS = 13;

  private Reductions() {}

  static void addTo(RuleTable rules) {
    rules.one(
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
            + " ReduceSum ReduceSumSquare",
        Reductions::reducedAxes,
        Reductions::reduce);
    rules.one("ArgMax ArgMin", AxesRule.axis(0), Reductions::reduce);
    rules.many("TopK", AxesRule.axis(-1), Reductions::topK);
    rules.one("Softmax LogSoftmax Hardmax", Reductions::softmaxAxes, Reductions::keepShape);
    rules.one("LpNormalization", AxesRule.axis(-1), Reductions::keepShape);
    rules.one(
        "CumSum",
        call -> List.of(call.any(0).resolve(call.constant(1, "axis"))),
        Reductions::keepShape);
    rules.many("LayerNormalization", AxesRule.fromAxis(-1), Reductions::normalizeWithStatistics);
    rules.one(
        "RMSNormalization SimplifiedLayerNormalization",
        AxesRule.fromAxis(-1),
        Reductions::normalize);
  }

  private static List<Integer> reducedAxes(Call call) {
    List<Long> named = call.constants(1, "axes");
    return named.isEmpty() && call.integer("noop_with_empty_axes", 0) == 0
        ? IntStream.range(0, call.any(0).rank()).boxed().toList()
        : named.stream().map(call.any(0)::resolve).toList();
  }

  private static List<Integer> softmaxAxes(Call call) {
    return (call.opset() < OPSET_OF_SOFTMAX_ON_ONE_AXIS ? AxesRule.fromAxis(1) : AxesRule.axis(-1))
        .apply(call);
  }

  private static Value reduce(Call call) {
    List<Integer> axes = call.axes();
    List<Long> left = call.integer("keepdims", 1) == 0 ? List.of() : List.of(1L);
    Value result = call.data(0).mapped();
    for (int axis = result.rank() - 1; axis >= 0; axis--) {
      if (axes.contains(axis)) {
        result = result.spliced(axis, 1, left);
      }
    }
    return result;
  }

  private static List<Value> topK(Call call) {
    return Collections.nCopies(2, call.data(0).resized(call.axis(), call.constant(1, "k")));
  }

  private static Value keepShape(Call call) {
    call.axes().forEach(call.data(0)::withinRow);
    return call.data(0).mapped();
  }

  private static Value normalize(Call call) {
    call.axes().forEach(call.data(0)::withinRow);
    return Combination.broadcast(call.all());
  }

  private static List<Value> normalizeWithStatistics(Call call) {
    int count = call.axes().size();
    Value statistic = call.data(0).spliced(call.axis(), count, Collections.nCopies(count, 1L));
    return List.of(normalize(call), statistic, statistic);
  }
}
