package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * What the shape rules say of one node whose inputs' shapes are all known. The compiler asks this.
 */
public final class NodeShapes {
  private final NodeContext call;
  private final List<TensorInfo> outputs;

  /**
   * Throws {@link AnalysisException} if the node has no rule, or its rule cannot be followed.
   *
   * @param constants those of the inputs whose elements are known
   */
  public NodeShapes(
      OnnxNode node, long opset, Map<String, Shape> inputs, Map<String, Tensor> constants) {
    Map<String, TensorInfo> values = new HashMap<>();
    inputs.forEach((name, shape) -> values.put(name, TensorInfo.constant(shape.dimensions())));
    // A Split has a size for each output.
    int mostKnown = Math.max(GraphConstants.MAX_KNOWN_INTEGERS, node.outputs().size());
    constants.forEach(
        (name, tensor) -> values.put(name, GraphConstants.valueOf(tensor, mostKnown)));
    OnnxGraph alone = new OnnxGraph(List.of(node), Map.of(), List.of(), List.of());
    GraphAnalysis analysis = new GraphAnalysis(alone, opset, TensorInfo.ANY_ROWS);
    call = new NodeContext(analysis, alone, node, opset, TensorInfo.ANY_ROWS, values, constants);
    outputs = ShapeRuleTable.forNode(node).outputs().apply(call);
  }

  public List<Shape> outputs() {
    return outputs.stream().map(output -> new Shape(output.dimensions())).toList();
  }

  /** The elements of the output of a node that only reads a shape. */
  public List<Long> integers() {
    return Objects.requireNonNull(outputs.get(0).integers());
  }

  /** The axes of the first input that the node works along; for a Transpose, in their new order. */
  public List<Integer> axes() {
    return call.axes();
  }

  /** What a Slice takes of each axis that it names. */
  public List<AxisSlice> slices() {
    return SelectionRules.slices(call);
  }
}
