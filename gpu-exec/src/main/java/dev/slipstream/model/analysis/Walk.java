package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.Graph;
import dev.slipstream.model.onnx.Node;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One pass through a graph, which applies each node's rule to what is known so far. */
final class Walk {
  /** Each copies all that is known. */
  private static final int MAX_SUBGRAPHS = 100;

  private final Map<String, Value> values = new HashMap<>();
  private final Map<String, Tensor> stored = new HashMap<>();
  private final Graph graph;
  private final long opset;
  private final long rows;
  private int leastRows = 1;
  private int subgraphs;

  Walk(Graph graph, long opset, long rows) {
    this.graph = graph;
    this.opset = opset;
    this.rows = rows;
  }

  /** Gives the graph's outputs, or throws {@link NoProof} with a whole sentence. */
  List<Value> from(List<Value> inputs) {
    start(inputs);
    for (Node node : graph.nodes()) {
      String failure = attempt(() -> visit(node));
      if (failure != null) {
        throw new NoProof(node + " " + failure);
      }
    }
    return graph.outputs().stream().map(output -> output(output.name())).toList();
  }

  /** Shows each node with what is known by then, and goes on past those that it cannot follow. */
  void skim(List<Value> inputs, Consumer<Call> observer) {
    start(inputs);
    for (Node node : graph.nodes()) {
      attempt(() -> observer.accept(call(node)));
      attempt(() -> visit(node));
    }
  }

  private void start(List<Value> inputs) {
    graph.initializers().forEach(this::addConstant);
    for (int i = 0; i < inputs.size(); i++) {
      values.put(graph.inputs().get(i).name(), inputs.get(i));
    }
  }

  /** Null, or the end of a sentence about the node. */
  private static @Nullable String attempt(Runnable step) {
    try {
      step.run();
      return null;
    } catch (NoProof e) {
      return String.valueOf(e.getMessage());
    } catch (IllegalArgumentException
        | IndexOutOfBoundsException
        | NoSuchElementException
        | ArithmeticException e) {
      // If the node is invalid, the engine will say so better.
      return "is not understood: " + e.getMessage();
    }
  }

  private Call call(Node node) {
    return new Call(this, graph, node, opset, rows, values, stored);
  }

  /** Walks a node's subgraph, which sees all that is known here. */
  List<Value> into(Graph subgraph, List<Value> inputs) {
    if (subgraphs >= MAX_SUBGRAPHS) {
      throw new NoProof("comes after " + MAX_SUBGRAPHS + " other subgraphs");
    }
    Walk inner = new Walk(subgraph, opset, rows);
    inner.subgraphs = ++subgraphs;
    inner.values.putAll(values);
    inner.stored.putAll(stored);
    try {
      return inner.from(inputs);
    } finally {
      leastRows = Math.max(leastRows, inner.leastRows);
      subgraphs = inner.subgraphs;
    }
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
    Call call = call(node);
    Rule rule = RuleTable.forNode(node).outputs();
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
