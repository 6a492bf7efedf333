package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.WeightPool;
import dev.slipstream.gpu.compiler.ops.LoweringTable;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Compiles an ONNX model to launches of the kernels in this jar.
 *
 * <p>What depends on no input is folded once. Then, for each set of shapes, {@link LoweringTable}
 * turn the other nodes into operations, which folds the arithmetic on shapes too; {@link
 * dev.slipstream.gpu.compiler.passes.ElementwiseFusion} merges the operations, {@link
 * dev.slipstream.gpu.compiler.codegen.BufferAllocator} places their buffers, and {@link
 * dev.slipstream.gpu.compiler.codegen.LaunchGenerator} makes the steps.
 */
public final class OnnxProgram implements GpuProgram {
  private static final String KERNELS = "/dev/slipstream/natives/kernels.ptx";

  /** A compute capability: 7.5. */
  public static final int OLDEST_CARD = 75;

  /** Older opsets broadcast by other rules, and a newer one may change any operator. */
  private static final int OLDEST_OPSET = 7;

  private static final int NEWEST_OPSET = 27;
  private static final int NEWEST_ML_OPSET = 5;

  private final ModelSignature signature;
  private final GpuPrecision precision;
  private final long opset;
  private final long modelBytes;
  private final WeightPool pool = new WeightPool();
  private final Map<String, IrValue> constants = new HashMap<>();
  private final List<OnnxNode> nodes = new ArrayList<>();

  private OnnxProgram(OnnxModel model, GpuPrecision precision) {
    this.precision = precision;
    signature = model.signature();
    modelBytes = model.bytes();
    opset = model.opsets().getOrDefault("", (long) NEWEST_OPSET);
    for (ModelPort input : signature.inputs()) {
      LoweringException.unless(
          input.type() != ElementType.STRING, "its input '" + input.name() + "' is STRING");
    }
    checkOpsets(model);
    model.graph().initializers().forEach((name, stored) -> constants.put(name, IrValue.of(stored)));
    ConstantFoldingBudget budget = new ConstantFoldingBudget(modelBytes);
    for (OnnxNode node : model.graph().nodes()) {
      if (!fold(node, budget)) {
        nodes.add(node);
      }
    }
    // Lets go of what only folding needed, such as weights before their transposition.
    Set<String> used = new HashSet<>();
    nodes.forEach(node -> used.addAll(node.inputs()));
    signature.outputs().forEach(output -> used.add(output.name()));
    constants.keySet().retainAll(used);
  }

  /** In fp32. */
  public static GpuProgram of(OnnxModel model) throws UnsupportedModelException {
    return of(model, GpuPrecision.FP32);
  }

  /**
   * Refuses a model that has an operator we lack, by name. Types and shapes that an operator does
   * not take are refused by {@link #plan}.
   */
  public static GpuProgram of(OnnxModel model, GpuPrecision precision)
      throws UnsupportedModelException {
    List<String> lacking =
        model.graph().nodes().stream()
            .map(OnnxNode::qualifiedOperator)
            .distinct()
            .filter(Predicate.not(LoweringTable.names()::contains))
            .toList();
    if (!lacking.isEmpty()) {
      throw new UnsupportedModelException(
          (lacking.size() == 1 ? "the GPU lacks the operator " : "the GPU lacks the operators ")
              + String.join(", ", lacking));
    }
    try {
      return new OnnxProgram(model, precision);
    } catch (IllegalArgumentException e) {
      throw unsupported(e);
    }
  }

  /** The jar's PTX, unless it was built without nvcc. */
  public static Optional<byte[]> kernels() {
    try (InputStream ptx = OnnxProgram.class.getResourceAsStream(KERNELS)) {
      return ptx == null ? Optional.empty() : Optional.of(ptx.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read " + KERNELS + " from the jar", e);
    }
  }

  @Override
  public byte[] image(int computeCapability) throws UnsupportedModelException {
    if (computeCapability < OLDEST_CARD) {
      throw new UnsupportedModelException(
          "the card has compute capability %d.%d, and the kernels need 7.5 or newer"
              .formatted(computeCapability / 10, computeCapability % 10));
    }
    return kernels()
        .orElseThrow(
            () ->
                new UnsupportedModelException(
                    "this jar has no GPU kernels, since it was built without nvcc; build it again"
                        + " with CUDA's nvcc on the PATH"));
  }

  @Override
  public LaunchPlan plan(List<Shape> inputShapes) throws UnsupportedModelException {
    if (inputShapes.size() != signature.inputs().size()) {
      throw new IllegalArgumentException(
          "the model has " + signature.inputs().size() + " inputs, not " + inputShapes.size());
    }
    try {
      Map<String, IrValue> values = new HashMap<>(constants);
      List<IrValue> inputs = new ArrayList<>();
      for (ModelPort port : signature.inputs()) {
        long[] dimensions = inputShapes.get(inputs.size()).toArray();
        IrValue input =
            IrValue.of(IrBuffer.onDevice(port.type(), DimensionMath.count(dimensions)), dimensions);
        inputs.add(input);
        values.put(port.name(), input);
      }
      OperationRecorder recorder = new OperationRecorder(pool);
      ConstantFoldingBudget budget = new ConstantFoldingBudget(modelBytes);
      nodes.forEach(node -> values.putAll(lower(node, values, recorder, budget)));
      return PlanAssembler.assemble(
          recorder,
          inputs,
          signature.outputs().stream().map(port -> output(port, values)).toList(),
          precision);
    } catch (LoweringException e) {
      throw unsupported(e);
    }
  }

  private void checkOpsets(OnnxModel model) {
    boolean standard = model.graph().nodes().stream().anyMatch(node -> node.domain().isEmpty());
    LoweringException.unless(
        !standard || (opset >= OLDEST_OPSET && opset <= NEWEST_OPSET),
        "its opset is %d, and the GPU takes %d to %d".formatted(opset, OLDEST_OPSET, NEWEST_OPSET));
    long mlOpset = model.opsets().getOrDefault(OnnxNode.ML_DOMAIN, 1L);
    LoweringException.unless(
        mlOpset <= NEWEST_ML_OPSET,
        "its ML opset is " + mlOpset + ", and the GPU takes up to " + NEWEST_ML_OPSET);
  }

  /** Whether the node's outputs have become constants. */
  private boolean fold(OnnxNode node, ConstantFoldingBudget budget) {
    if (!node.inputs().stream().allMatch(name -> name.isEmpty() || constants.containsKey(name))) {
      return false;
    }
    Map<String, IrValue> outputs = lower(node, constants, new OperationRecorder(pool), budget);
    if (!outputs.values().stream().allMatch(output -> output.buffer().isConstant())) {
      return false;
    }
    constants.putAll(outputs);
    return true;
  }

  private Map<String, IrValue> lower(
      OnnxNode node,
      Map<String, IrValue> values,
      OperationRecorder recorder,
      ConstantFoldingBudget budget) {
    try {
      List<String> names = node.inputs().stream().filter(name -> !name.isEmpty()).toList();
      Map<String, IrValue> inputs = new HashMap<>();
      names.forEach(name -> inputs.put(name, get(name, values)));
      budget.spendOnInputs(names.stream().map(inputs::get).toList());
      List<IrValue> results = LoweringTable.lower(node, opset, inputs, recorder);
      budget.spendOn(results);
      Map<String, IrValue> outputs = new HashMap<>();
      for (int i = 0; i < node.outputs().size(); i++) {
        if (!node.outputs().get(i).isEmpty()) {
          LoweringException.unless(i < results.size(), "the GPU does not make its output " + i);
          outputs.put(node.outputs().get(i), results.get(i));
        }
      }
      return outputs;
    } catch (IllegalArgumentException | ArithmeticException | IndexOutOfBoundsException e) {
      // The last two come from a malformed node, such as one with lists of unequal length.
      throw new LoweringException("at " + node + ", " + e.getMessage());
    }
  }

  private static IrValue output(ModelPort port, Map<String, IrValue> values) {
    IrValue value = get(port.name(), values);
    LoweringException.unless(
        value.type() == port.type(),
        "its output '" + port.name() + "' is " + value.type() + ", not " + port.type());
    return value;
  }

  private static IrValue get(String name, Map<String, IrValue> values) {
    IrValue value = values.get(name);
    if (value == null) {
      throw new LoweringException("'" + name + "' is used before any node makes it");
    }
    return value;
  }

  private static UnsupportedModelException unsupported(IllegalArgumentException cause) {
    return new UnsupportedModelException("the GPU cannot run the model: " + cause.getMessage());
  }
}
