package dev.slipstream.gpu.cpu.rows;

import dev.slipstream.gpu.onnx.Graph;
import dev.slipstream.gpu.onnx.Node;
import dev.slipstream.gpu.onnx.StoredTensor;
import dev.slipstream.gpu.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;

/** One pass through a graph, which applies each node's rule to what is known so far. */
final class Walk {
  private static final Rule.Table RULES = new Rule.Table();

  static {
    Elementwise.addTo(RULES);
    Products.addTo(RULES);
    Reshapes.addTo(RULES);
    Selections.addTo(RULES);
    Reductions.addTo(RULES);
    Layers.addTo(RULES);
    ClassicalMl.addTo(RULES);
    Texts.addTo(RULES);
    Scans.addTo(RULES);
  }

  private final Map<String, Value> values = new HashMap<>();
  private final Map<String, Tensor> stored = new HashMap<>();
  private final Graph graph;
  private final long opset;
  private final long rows;
  private int leastRows = 1;

  Walk(Graph graph, long opset, long rows) {
    this.graph = graph;
    this.opset = opset;
    this.rows = rows;
  }

  /** Gives the graph's outputs, or throws {@link NoProof} with a whole sentence. */
  List<Value> from(List<Value> inputs) {
    graph.initializers().forEach(this::addConstant);
    for (int i = 0; i < inputs.size(); i++) {
      values.put(graph.inputs().get(i).name(), inputs.get(i));
    }
    for (Node node : graph.nodes()) {
      try {
        visit(node);
      } catch (NoProof e) {
        throw new NoProof(node + " " + e.getMessage());
      } catch (IllegalArgumentException
          | IndexOutOfBoundsException
          | NoSuchElementException
          | ArithmeticException e) {
        // If the node is invalid, the engine will say so better.
        throw new NoProof(node + " is not understood: " + e.getMessage());
      }
    }
    return graph.outputs().stream().map(output -> output(output.name())).toList();
  }

  /** Walks a node's subgraph, which sees all that is known here. */
  List<Value> into(Graph subgraph, List<Value> inputs) {
    Walk inner = new Walk(subgraph, opset, rows);
    inner.values.putAll(values);
    inner.stored.putAll(stored);
    List<Value> outputs = inner.from(inputs);
    leastRows = Math.max(leastRows, inner.leastRows);
    return outputs;
  }

  /** The smallest batch for which the walk holds. */
  int leastRows() {
    return leastRows;
  }

  void needsTwoRows() {
    leastRows = 2;
  }

  private Value output(String name) {
    Value value = values.get(name);
    if (value == null) {
      throw new NoProof("no rule covers output '" + name + "'");
    }
    return value;
  }

  private void visit(Node node) {
    if (node.domain().isEmpty() && node.operator().equals("Constant")) {
      addConstant(node.outputs().get(0), Constants.of(node));
      return;
    }
    Call call = new Call(this, graph, node, opset, rows, values, stored);
    Rule rule = RULES.forNode(node);
    Texts.refusePadding(call);
    List<Value> outputs = rule.apply(call);
    for (int i = 0; i < Math.min(outputs.size(), node.outputs().size()); i++) {
      Value output = outputs.get(i);
      for (int axis = 0; axis < output.rank(); axis++) {
        if (axis != output.axis() && Value.countsRows(output.size(axis))) {
          throw NoProof.byBatchSize();
        }
      }
      values.put(node.outputs().get(i), output);
    }
  }

  private void addConstant(String name, StoredTensor constant) {
    if (constant instanceof StoredTensor.Loaded loaded) {
      stored.put(name, loaded.tensor());
      values.put(name, Constants.valueOf(loaded.tensor()));
    }
  }
}
