package dev.slipstream.gpu.cpu.rows;

import dev.slipstream.gpu.onnx.Graph;
import dev.slipstream.gpu.onnx.Node;
import dev.slipstream.gpu.onnx.StoredTensor;
import dev.slipstream.gpu.onnx.ValueInfo;
import dev.slipstream.gpu.tensor.Shape;
import dev.slipstream.gpu.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Follows the batch axis from a graph's inputs to its outputs. */
public final class BatchAxis {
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
    RULES.one("DynamicQuantizeLinear", BatchAxis::quantizeDynamically);
  }

  private final Map<String, Value> values = new HashMap<>();
  private final Map<String, Tensor> stored = new HashMap<>();
  private final long opset;
  private final long rows;
  private int leastRows = 1;

  private BatchAxis(long opset, long rows) {
    this.opset = opset;
    this.rows = rows;
  }

  /**
   * Judges a graph for inputs of the given shapes, whose first dimensions are all the same fixed
   * size or all {@link Shape#ANY}.
   */
  public static Verdict follow(Graph graph, long opset, List<Shape> inputs) {
    long rows = inputs.get(0).get(0);
    return new BatchAxis(opset, rows == Shape.ANY ? Value.ANY_ROWS : rows).judge(graph, inputs);
  }

  private Verdict judge(Graph graph, List<Shape> inputs) {
    graph.initializers().forEach(this::addConstant);
    for (int i = 0; i < inputs.size(); i++) {
      Value input = new Value(inputs.get(i).withRows(rows).dimensions(), 0, 1, null);
      values.put(graph.inputs().get(i).name(), input);
    }
    for (Node node : graph.nodes()) {
      try {
        visit(graph, node);
      } catch (NoProof e) {
        return new Verdict.MayMix(node + " " + e.getMessage());
      } catch (IllegalArgumentException | IndexOutOfBoundsException | ArithmeticException e) {
        // If the node is invalid, the engine will say so better.
        return new Verdict.MayMix(node + " is not understood: " + e.getMessage());
      }
    }
    for (ValueInfo output : graph.outputs()) {
      Value value = values.get(output.name());
      if (value == null || value.axis() != 0 || value.size(0) != rows) {
        return new Verdict.MayMix(
            "the first dimension of output '" + output.name() + "' is not known to be the batch");
      }
      if (Texts.isPadded(value)) {
        return new Verdict.MayMix("output '" + output.name() + "' is padded to the longest text");
      }
    }
    return new Verdict.Apart(leastRows);
  }

  private void visit(Graph graph, Node node) {
    if (node.domain().isEmpty() && node.operator().equals("Constant")) {
      addConstant(node.outputs().get(0), Constants.of(node));
      return;
    }
    Call call = new Call(graph, node, opset, rows, values, stored);
    Texts.refusePadding(call);
    List<Value> outputs = RULES.forNode(node).apply(call);
    for (int i = 0; i < Math.min(outputs.size(), node.outputs().size()); i++) {
      Value output = outputs.get(i);
      for (int axis = 0; axis < output.rank(); axis++) {
        if (axis != output.axis() && Value.countsRows(output.size(axis))) {
          throw NoProof.byBatchSize();
        }
      }
      values.put(node.outputs().get(i), output);
    }
    if (node.operator().equals("Squeeze") && call.constants(1, "axes").isEmpty()) {
      // It would take the batch axis of a lone row too.
      leastRows = call.any(0).hasRows() ? 2 : leastRows;
    }
  }

  private void addConstant(String name, StoredTensor constant) {
    if (constant instanceof StoredTensor.Loaded loaded) {
      stored.put(name, loaded.tensor());
      values.put(name, Constants.valueOf(loaded.tensor()));
    }
  }

  private static Value quantizeDynamically(Call call) {
    throw new NoProof("takes its scale from the whole batch");
  }
}
