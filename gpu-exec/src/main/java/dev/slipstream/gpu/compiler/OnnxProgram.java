package dev.slipstream.gpu.compiler;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.compiler.ir.WeightPool;
import dev.slipstream.gpu.compiler.ops.Operators;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.plan.Program;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.Node;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Signature;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Compiles an ONNX model to launches of the kernels in this jar.
 *
 * <p>What depends on no input is folded once. Then, for each set of shapes, {@link Operators} turn
 * the other nodes into operations, which folds the arithmetic on shapes too; {@link
 * dev.slipstream.gpu.compiler.passes.Fusion} merges the operations, {@link
 * dev.slipstream.gpu.compiler.codegen.Arena} places their buffers, and {@link
 * dev.slipstream.gpu.compiler.codegen.Launches} makes the steps.
 */
public final class OnnxProgram implements Program {
  private static final String KERNELS = "/dev/slipstream/natives/kernels.ptx";

  /** A compute capability: 7.5. */
  public static final int OLDEST_CARD = 75;

  /** Older opsets broadcast by other rules, and a newer one may change any operator. */
  private static final int OLDEST_OPSET = 7;

  private static final int NEWEST_OPSET = 27;
  private static final int NEWEST_ML_OPSET = 5;

  private final Signature signature;
  private final GpuPrecision precision;
  private final long opset;
  private final long modelBytes;
  private final WeightPool pool = new WeightPool();
  private final Map<String, Value> constants = new HashMap<>();
  private final List<Node> nodes = new ArrayList<>();

  private OnnxProgram(OnnxModel model, GpuPrecision precision) {
    this.precision = precision;
    signature = model.signature();
    modelBytes = model.bytes();
    opset = model.opsets().getOrDefault("", (long) NEWEST_OPSET);
    for (Port input : signature.inputs()) {
      Refusal.unless(
          input.type() != ElementType.STRING, "its input '" + input.name() + "' is STRING");
    }
    checkOpsets(model);
    model.graph().initializers().forEach((name, stored) -> constants.put(name, Value.of(stored)));
    Allowance allowance = new Allowance(modelBytes);
    for (Node node : model.graph().nodes()) {
      if (!fold(node, allowance)) {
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
  public static Program of(OnnxModel model) throws UnsupportedModelException {
    return of(model, GpuPrecision.FP32);
  }

  /**
   * Refuses a model that has an operator we lack, by name. Types and shapes that an operator does
   * not take are refused by {@link #plan}.
   */
  public static Program of(OnnxModel model, GpuPrecision precision)
      throws UnsupportedModelException {
    List<String> lacking =
        model.graph().nodes().stream()
            .map(Node::qualifiedOperator)
            .distinct()
            .filter(Predicate.not(Operators.names()::contains))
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

  /** Whether this jar was built with nvcc. */
  public static boolean hasKernels() {
    return OnnxProgram.class.getResource(KERNELS) != null;
  }

  @Override
  public byte[] image(int computeCapability) throws UnsupportedModelException {
    if (computeCapability < OLDEST_CARD) {
      throw new UnsupportedModelException(
          "the card has compute capability %d.%d, and the kernels need 7.5 or newer"
              .formatted(computeCapability / 10, computeCapability % 10));
    }
    try (InputStream ptx = OnnxProgram.class.getResourceAsStream(KERNELS)) {
      if (ptx == null) {
        throw new UnsupportedModelException(
            "this jar has no GPU kernels, since it was built without nvcc; build it again with"
                + " CUDA's nvcc on the PATH");
      }
      return ptx.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read " + KERNELS + " from the jar", e);
    }
  }

  @Override
  public Plan plan(List<Shape> inputShapes) throws UnsupportedModelException {
    if (inputShapes.size() != signature.inputs().size()) {
      throw new IllegalArgumentException(
          "the model has " + signature.inputs().size() + " inputs, not " + inputShapes.size());
    }
    try {
      Map<String, Value> values = new HashMap<>(constants);
      List<Value> inputs = new ArrayList<>();
      for (Port port : signature.inputs()) {
        long[] dimensions = inputShapes.get(inputs.size()).toArray();
        Value input = Value.of(Buffer.onDevice(port.type(), Shapes.count(dimensions)), dimensions);
        inputs.add(input);
        values.put(port.name(), input);
      }
      Recorder recorder = new Recorder(pool);
      Allowance allowance = new Allowance(modelBytes);
      nodes.forEach(node -> values.putAll(lower(node, values, recorder, allowance)));
      return PlanAssembler.assemble(
          recorder,
          inputs,
          signature.outputs().stream().map(port -> output(port, values)).toList(),
          precision);
    } catch (Refusal e) {
      throw unsupported(e);
    }
  }

  private void checkOpsets(OnnxModel model) {
    boolean standard = model.graph().nodes().stream().anyMatch(node -> node.domain().isEmpty());
    Refusal.unless(
        !standard || (opset >= OLDEST_OPSET && opset <= NEWEST_OPSET),
        "its opset is %d, and the GPU takes %d to %d".formatted(opset, OLDEST_OPSET, NEWEST_OPSET));
    long mlOpset = model.opsets().getOrDefault(Node.ML_DOMAIN, 1L);
    Refusal.unless(
        mlOpset <= NEWEST_ML_OPSET,
        "its ML opset is " + mlOpset + ", and the GPU takes up to " + NEWEST_ML_OPSET);
  }

  /** Whether the node's outputs have become constants. */
  private boolean fold(Node node, Allowance allowance) {
    if (!node.inputs().stream().allMatch(name -> name.isEmpty() || constants.containsKey(name))) {
      return false;
    }
    Map<String, Value> outputs = lower(node, constants, new Recorder(pool), allowance);
    if (!outputs.values().stream().allMatch(output -> output.buffer().isConstant())) {
      return false;
    }
    constants.putAll(outputs);
    return true;
  }

  private Map<String, Value> lower(
      Node node, Map<String, Value> values, Recorder recorder, Allowance allowance) {
    try {
      List<String> names = node.inputs().stream().filter(name -> !name.isEmpty()).toList();
      Map<String, Value> inputs = new HashMap<>();
      names.forEach(name -> inputs.put(name, get(name, values)));
      allowance.spendOnInputs(names.stream().map(inputs::get).toList());
      List<Value> results = Operators.lower(node, opset, inputs, recorder);
      allowance.spendOn(results);
      Map<String, Value> outputs = new HashMap<>();
      for (int i = 0; i < node.outputs().size(); i++) {
        if (!node.outputs().get(i).isEmpty()) {
          Refusal.unless(i < results.size(), "the GPU does not make its output " + i);
          outputs.put(node.outputs().get(i), results.get(i));
        }
      }
      return outputs;
    } catch (IllegalArgumentException | ArithmeticException | IndexOutOfBoundsException e) {
      // The last two come from a malformed node, such as one with lists of unequal length.
      throw new Refusal("at " + node + ", " + e.getMessage());
    }
  }

  private static Value output(Port port, Map<String, Value> values) {
    Value value = get(port.name(), values);
    Refusal.unless(
        value.type() == port.type(),
        "its output '" + port.name() + "' is " + value.type() + ", not " + port.type());
    return value;
  }

  private static Value get(String name, Map<String, Value> values) {
    Value value = values.get(name);
    if (value == null) {
      throw new Refusal("'" + name + "' is used before any node makes it");
    }
    return value;
  }

  private static UnsupportedModelException unsupported(IllegalArgumentException cause) {
    return new UnsupportedModelException("the GPU cannot run the model: " + cause.getMessage());
  }
}
