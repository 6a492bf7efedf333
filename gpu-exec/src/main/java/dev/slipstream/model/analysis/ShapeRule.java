package dev.slipstream.model.analysis;

import java.util.List;

/** Gives what is known about a node's outputs, or throws {@link AnalysisException}. */
@FunctionalInterface
interface ShapeRule {
  List<TensorInfo> apply(NodeContext call);
}
