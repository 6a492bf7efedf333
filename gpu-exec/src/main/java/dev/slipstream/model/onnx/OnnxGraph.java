package dev.slipstream.model.onnx;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;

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

  /**
   * With each node after those that it reads, as ONNX Runtime would order them. Nodes in a ring are
   * left out.
   */
  public OnnxGraph sorted() {
    Set<String> made = producers().keySet();
    Map<String, List<Integer>> readers = new HashMap<>();
    int[] waiting = new int[nodes.size()];
    Queue<Integer> ready = new PriorityQueue<>();
    for (int index = 0; index < nodes.size(); index++) {
      for (String input : nodes.get(index).inputs()) {
        if (!input.isEmpty() && made.contains(input)) {
          readers.computeIfAbsent(input, name -> new ArrayList<>()).add(index);
          waiting[index]++;
        }
      }
      if (waiting[index] == 0) {
        ready.add(index);
      }
    }
    List<OnnxNode> order = new ArrayList<>();
    while (!ready.isEmpty()) {
      OnnxNode node = nodes.get(ready.remove());
      order.add(node);
      for (String output : node.outputs()) {
        for (int reader : Objects.requireNonNullElse(readers.remove(output), List.<Integer>of())) {
          if (--waiting[reader] == 0) {
            ready.add(reader);
          }
        }
      }
    }
    return new OnnxGraph(order, initializers, inputs, outputs);
  }
}
