package dev.slipstream.model.analysis;

import java.util.List;
import java.util.stream.IntStream;

/** Says which axes of its first input a node works along. */
@FunctionalInterface
interface AxesRule {
  AxesRule NONE = call -> List.of();

  List<Integer> apply(NodeContext call);

  /** The one that the attribute "axis" names. */
  static AxesRule axis(long byDefault) {
    return call -> List.of(call.any(0).resolve(call.integer("axis", byDefault)));
  }

  /** All from the one that the attribute "axis" names. */
  static AxesRule fromAxis(long byDefault) {
    return call ->
        IntStream.range(axis(byDefault).apply(call).get(0), call.any(0).rank()).boxed().toList();
  }
}
