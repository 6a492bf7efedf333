package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One pass through a graph, which applies each node's rule to what is known so far. */
final class GraphAnalysis {
  /** Each copies all that is known. */
  private static final int MAX_SUBGRAPHS = 100;

  private final Map<String, TensorInfo> values = new HashMap<>();
  private final Map<String, Tensor> stored = new HashMap<>();
  private final RowNumbers rowNumbers = new RowNumbers();
  private final OnnxGraph graph;
  private final long opset;
  private final long rows;
  private int leastRows = 1;
  private int subgraphs;

  GraphAnalysis(OnnxGraph graph, long opset, long rows) {
    this.graph = graph;
    this.opset = opset;
    this.rows = rows;
  }

  /** Gives the graph's outputs, or throws {@link AnalysisException} with a whole sentence. */
  List<TensorInfo> analyze(List<TensorInfo> inputs) {
    start(inputs);
    for (OnnxNode node : graph.nodes()) {
      String failure = attempt(() -> visit(node));
      if (failure != null) {
        throw new AnalysisException(node + " " + failure);
      }
    }
    return graph.outputs().stream().map(output -> output(output.name())).toList();
  }

  /** Shows each node with what is known by then, and goes on past those that it cannot follow. */
  void visitEach(List<TensorInfo> inputs, Consumer<NodeContext> observer) {
    start(inputs);
    for (OnnxNode node : graph.nodes()) {
      attempt(() -> observer.accept(call(node)));
      attempt(() -> visit(node));
    }
  }

  Optional<TensorInfo> valueOf(String name) {
    return Optional.ofNullable(values.get(name)).filter(any -> !rowNumbers.dependsOnPlace(name));
  }

  private void start(List<TensorInfo> inputs) {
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
    } catch (AnalysisException e) {
      return String.valueOf(e.getMessage());
    } catch (IllegalArgumentException
        | IndexOutOfBoundsException
        | NoSuchElementException
        | ArithmeticException e) {
      // If the node is invalid, the engine will say so better.
      return "is not understood: " + e.getMessage();
    }
  }

  private NodeContext call(OnnxNode node) {
    return new NodeContext(this, graph, node, opset, rows, values, stored);
  }

  /** Analyzes a node's subgraph, which sees all that is known here. */
  List<TensorInfo> analyzeSubgraph(OnnxGraph subgraph, List<TensorInfo> inputs) {
    if (subgraphs >= MAX_SUBGRAPHS) {
      throw new AnalysisException("comes after " + MAX_SUBGRAPHS + " other subgraphs");
    }
    GraphAnalysis inner = new GraphAnalysis(subgraph, opset, rows);
    inner.subgraphs = ++subgraphs;
    inner.values.putAll(values);
    inner.stored.putAll(stored);
    inner.rowNumbers.inherit(rowNumbers);
    try {
      return inner.analyze(inputs);
    } finally {
      leastRows = Math.max(leastRows, inner.leastRows);
      subgraphs = inner.subgraphs;
    }
  }

  /** The smallest batch for which the analysis holds. */
  int leastRows() {
    return leastRows;
  }

  void needsTwoRows() {
    leastRows = 2;
  }

  private TensorInfo output(String name) {
    TensorInfo value = values.get(name);
    if (value == null) {
      throw new AnalysisException("no rule covers output '" + name + "'");
    }
    if (rowNumbers.dependsOnPlace(name)) {
      throw new AnalysisException("output '" + name + "' tells a row's place in the batch");
    }
    return value;
  }

  private void visit(OnnxNode node) {
    if (node.qualifiedOperator().equals("Constant")) {
      addConstant(node.outputs().get(0), GraphConstants.of(node));
      return;
    }
    NodeContext call = call(node);
    ShapeRule rule = ShapeRuleTable.forNode(node).outputs();
    TextRules.refusePadding(call);
    List<TensorInfo> outputs = rowNumbers.apply(call, rule);
    for (int i = 0; i < Math.min(outputs.size(), node.outputs().size()); i++) {
      TensorInfo output = outputs.get(i);
      for (int axis = 0; axis < output.rank(); axis++) {
        if (axis != output.axis() && TensorInfo.countsRows(output.size(axis))) {
          throw AnalysisException.byBatchSize();
        }
      }
      values.put(node.outputs().get(i), output);
    }
  }

  private void addConstant(String name, StoredTensor constant) {
    if (constant instanceof StoredTensor.Loaded loaded) {
      stored.put(name, loaded.tensor());
      values.put(name, GraphConstants.valueOf(loaded.tensor()));
    } else if (constant instanceof StoredTensor.Halves halves) {
      values.put(name, TensorInfo.constant(halves.bits().shape().dimensions()));
    } else if (constant instanceof StoredTensor.Unread unread) {
      unread.shape().ifPresent(shape -> values.put(name, TensorInfo.constant(shape.dimensions())));
    }
  }
}
