package dev.slipstream.model.analysis;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Operators that combine the elements along some axes. */
final class ReductionRules {
  private static final int OPSET_OF_SOFTMAX_ON_ONE_AXIS = 13;

  private ReductionRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one(
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
            + " ReduceSum ReduceSumSquare",
        ReductionRules::reducedAxes,
        ReductionRules::reduce);
    rules.one("ArgMax ArgMin", AxesRule.axis(0), ReductionRules::reduce);
    rules.many("TopK", AxesRule.axis(-1), ReductionRules::topK);
    rules.one("Softmax LogSoftmax Hardmax", ReductionRules::softmaxAxes, ReductionRules::keepShape);
    rules.one("LpNormalization", AxesRule.axis(-1), ReductionRules::keepShape);
    rules.one(
        "CumSum",
        call -> List.of(call.any(0).resolve(call.constant(1, "axis"))),
        ReductionRules::keepShape);
    rules.many(
        "LayerNormalization", AxesRule.fromAxis(-1), ReductionRules::normalizeWithStatistics);
    rules.one(
        "RMSNormalization SimplifiedLayerNormalization",
        AxesRule.fromAxis(-1),
        ReductionRules::normalize);
  }

  private static List<Integer> reducedAxes(NodeContext call) {
    List<Long> named = call.constants(1, "axes");
    return named.isEmpty() && call.integer("noop_with_empty_axes", 0) == 0
        ? IntStream.range(0, call.any(0).rank()).boxed().toList()
        : named.stream().map(call.any(0)::resolve).toList();
  }

  private static List<Integer> softmaxAxes(NodeContext call) {
    return (call.opset() < OPSET_OF_SOFTMAX_ON_ONE_AXIS ? AxesRule.fromAxis(1) : AxesRule.axis(-1))
        .apply(call);
  }

  private static TensorInfo reduce(NodeContext call) {
    List<Integer> axes = call.axes();
    List<Long> left = call.integer("keepdims", 1) == 0 ? List.of() : List.of(1L);
    TensorInfo result = call.data(0).mapped();
    for (int axis = result.rank() - 1; axis >= 0; axis--) {
      if (axes.contains(axis)) {
        result = result.spliced(axis, 1, left);
      }
    }
    return result;
  }

  private static List<TensorInfo> topK(NodeContext call) {
    return Collections.nCopies(2, call.data(0).resized(call.axis(), call.constant(1, "k")));
  }

  private static TensorInfo keepShape(NodeContext call) {
    call.axes().forEach(call.data(0)::withinRow);
    return call.data(0).mapped();
  }

  private static TensorInfo normalize(NodeContext call) {
    call.axes().forEach(call.data(0)::withinRow);
    return AxisAlignment.broadcast(call.all());
  }

  private static List<TensorInfo> normalizeWithStatistics(NodeContext call) {
    int count = call.axes().size();
    TensorInfo statistic = call.data(0).spliced(call.axis(), count, Collections.nCopies(count, 1L));
    return List.of(normalize(call), statistic, statistic);
  }
}
