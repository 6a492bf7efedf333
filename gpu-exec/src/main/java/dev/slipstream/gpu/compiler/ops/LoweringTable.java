package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.model.analysis.AnalysisException;
import dev.slipstream.model.analysis.GraphConstants;
import dev.slipstream.model.analysis.NodeShapes;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;

/** The table of the ONNX operators that compile. Each also needs a shape rule. */
public final class LoweringTable {
  /**
   * Makes the elements of a node's outputs, which then get the shapes that the rules give. It may
   * make more than the node asks for: those cost nothing.
   */
  interface Lowering extends Function<LoweringContext, List<IrValue>> {}

  private static final String CONSTANT = "Constant";
  private static final LoweringTable ALL = new LoweringTable();

  private final Map<String, Lowering> table = new HashMap<>();

  private LoweringTable() {
    ElementwiseLowerings.addTo(this);
    ShapeLowerings.addTo(this);
    LayerLowerings.addTo(this);
    ClassicalMlLowerings.addTo(this);
  }

  public static Set<String> names() {
    Set<String> names = new HashSet<>(ALL.table.keySet());
    names.add(CONSTANT);
    return names;
  }

  /** The {@code inputs} are by name, without those that the node leaves out. */
  public static List<IrValue> lower(
      OnnxNode node, long opset, Map<String, IrValue> inputs, OperationRecorder recorder) {
    if (node.qualifiedOperator().equals(CONSTANT)) {
      return List.of(IrValue.of(GraphConstants.of(node)));
    }
    NodeShapes shapes = shapesOf(node, opset, inputs);
    List<Optional<IrValue>> given =
        node.inputs().stream().map(name -> Optional.ofNullable(inputs.get(name))).toList();
    List<IrValue> results =
        Objects.requireNonNull(ALL.table.get(node.qualifiedOperator()))
            .apply(new LoweringContext(node, opset, given, shapes, recorder));
    List<Shape> outputs = shapes.outputs();
    return IntStream.range(0, results.size())
        .mapToObj(i -> results.get(i).reshape(outputs.get(i).toArray()))
        .toList();
  }

  private static NodeShapes shapesOf(OnnxNode node, long opset, Map<String, IrValue> inputs) {
    Map<String, Shape> shapes = new HashMap<>();
    Map<String, Tensor> constants = new HashMap<>();
    inputs.forEach(
        (name, input) -> {
          shapes.put(name, input.shape());
          if (input.buffer().isConstant() && input.type() != ElementType.STRING) {
            constants.put(
                name, Tensor.of(input.type(), input.shape(), input.buffer().tensor().bytes()));
          }
        });
    try {
      return new NodeShapes(node, opset, shapes, constants);
    } catch (AnalysisException e) {
      throw new LoweringException("it " + e.getMessage());
    }
  }

  void add(String name, Function<LoweringContext, IrValue> lowering) {
    table.put(name, call -> List.of(lowering.apply(call)));
  }

  void addWithOutputs(String name, Lowering lowering) {
    table.put(name, lowering);
  }
}
