package dev.slipstream.model.onnx;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A model's main graph, or one in an attribute.
 *
 * @param nodes in the file's order
 * @param inputs without those that have an initializer
 */
public record OnnxGraph(
    List<OnnxNode> nodes,
    Map<String, StoredTensor> initializers,
    List<ValueInfo> inputs,
    List<ValueInfo> outputs) {
  /** The node that makes each value. */
  public Map<String, OnnxNode> producers() {
    Map<String, OnnxNode> producers = new HashMap<>();
    nodes.forEach(node -> node.outputs().forEach(output -> producers.putIfAbsent(output, node)));
    return producers;
  }
}
