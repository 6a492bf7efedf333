package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.Graph;
import dev.slipstream.model.onnx.Node;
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
  private final Call call;
  private final List<Value> outputs;

  /**
   * Throws {@link NoProof} if the node has no rule, or its rule cannot be followed.
   *
   * @param constants those of the inputs whose elements are known
   */
  public NodeShapes(
      Node node, long opset, Map<String, Shape> inputs, Map<String, Tensor> constants) {
    Map<String, Value> values = new HashMap<>();
    inputs.forEach((name, shape) -> values.put(name, Value.constant(shape.dimensions())));
    // A Split has a size for each output.
    int mostKnown = Math.max(Constants.MAX_KNOWN_INTEGERS, node.outputs().size());
    constants.forEach((name, tensor) -> values.put(name, Constants.valueOf(tensor, mostKnown)));
    Graph alone = new Graph(List.of(node), Map.of(), List.of(), List.of());
    Walk walk = new Walk(alone, opset, Value.ANY_ROWS);
    call = new Call(walk, alone, node, opset, Value.ANY_ROWS, values, constants);
    outputs = RuleTable.forNode(node).outputs().apply(call);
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
    return Selections.slices(call);
  }
}
