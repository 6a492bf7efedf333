package dev.slipstream.gpu.onnx;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A model's main graph, or one in an attribute.
 *
 * @param nodes in the file's order
 * @param inputs without those that have an initializer
 */
public record Graph(
    List<Node> nodes,
    Map<String, StoredTensor> initializers,
    List<ValueInfo> inputs,
    List<ValueInfo> outputs) {
  public Optional<Node> producer(String value) {
    return nodes.stream().filter(node -> node.outputs().contains(value)).findFirst();
  }
}
