package dev.slipstream.model.onnx;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Counts the nodes that a model has once its functions are inlined. ONNX Runtime inlines them all,
 * and forty functions that each call the next twice would be a trillion nodes.
 */
final class InlinedNodeCounter {
  /** What a node calls: an operator, or one of the model's functions. */
  record Name(String domain, String operator, String overload) {}

  private record Size(long nodes, int depth) {}

  private final Map<Name, List<Name>> bodies = new HashMap<>();
  private final Map<Name, Size> sizes = new HashMap<>();

  void define(Name function, List<Name> calls) {
    bodies.computeIfAbsent(function, first -> new ArrayList<>()).addAll(calls);
  }

  /** Refuses a model with too many, and a function that calls itself. */
  int nodesOf(List<Name> calls) throws ModelException {
    return (int) sizeOf(calls, 0).nodes;
  }

  private Size sizeOf(List<Name> calls, int level) throws ModelException {
    ModelLimits.CALL_DEPTH.check(level);
    long nodes = 0;
    int depth = 0;
    for (Name call : calls) {
      List<Name> body = bodies.get(call);
      nodes++;
      if (body != null) {
        Size size = sizes.containsKey(call) ? sizes.get(call) : sizeOf(body, level + 1);
        sizes.put(call, size);
        nodes += size.nodes;
        depth = Math.max(depth, size.depth + 1);
      }
      ModelLimits.NODES.check(nodes);
      ModelLimits.CALL_DEPTH.check(depth);
    }
    return new Size(nodes, depth);
  }
}
