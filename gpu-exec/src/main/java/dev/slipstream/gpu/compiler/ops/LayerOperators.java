package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.Normalization;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Reduction;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.compiler.passes.Attentions;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** ONNX's products, normalizations, reductions and selections. */
final class LayerOperators {
  private static final float DEFAULT_EPSILON = 1e-5f;

  private LayerOperators() {}

  static void addTo(Operators table) {
    table.add("Gemm", LayerOperators::gemm);
    table.add("MatMul", LayerOperators::matMul);
    table.add("Softmax", c -> normalize(c, Normalization.SOFTMAX));
    table.add("LogSoftmax", c -> normalize(c, Normalization.LOG_SOFTMAX));
    table.addWithOutputs("LayerNormalization", LayerOperators::layerNorm);
    table.add("BatchNormalization", LayerOperators::batchNorm);
    table.add("LpNormalization", LayerOperators::lpNorm);
    table.add("CumSum", LayerOperators::cumSum);
    Map.of(
            "ReduceSum", Reduction.SUM,
            "ReduceMean", Reduction.MEAN,
            "ReduceSumSquare", Reduction.SUM_SQUARE,
            "ReduceL1", Reduction.L1,
            "ReduceL2", Reduction.L2,
            "ReduceProd", Reduction.PRODUCT,
            "ReduceMax", Reduction.MAX,
            "ReduceMin", Reduction.MIN)
        .forEach(
            (name, kind) ->
                table.add(name, c -> c.statistics().reduce(kind, c.input(0), c.axes())));
    table.add("ArgMax", c -> best(c, true));
    table.add("ArgMin", c -> best(c, false));
    table.addWithOutputs("TopK", LayerOperators::topK);
  }

  private static Value gemm(NodeCall call) {
    Value a = call.input(0);
    Value b = call.input(1);
    Refusal.unless(a.rank() == 2 && b.rank() == 2, "it needs two matrices");
    float alpha = call.node().real("alpha", 1);
    float beta = call.node().real("beta", 1);
    Value product =
        call.products()
            .multiply(a, call.flag("transA", false), b, call.flag("transB", false), alpha);
    if (call.optional(2).isEmpty() || beta == 0) {
      return product;
    }
    return onto(call, product, Opcode.ADD, call.math().scale(call.input(2), beta));
  }

  private static Value matMul(NodeCall call) {
    Value a = call.input(0);
    Value b = call.input(1);
    Refusal.unless(a.rank() > 0 && b.rank() > 0, "it cannot multiply a scalar");
    Optional<Value> attention = new Attentions(call.recorder()).of(a, b);
    if (attention.isPresent()) {
      return attention.get();
    }
    Value left = a.rank() == 1 ? a.reshape(1, a.count()) : a;
    Value right = b.rank() == 1 ? b.reshape(b.count(), 1) : b;
    return call.products().multiply(left, false, right, false, 1);
  }

  private static Value lpNorm(NodeCall call) {
    long p = call.node().integer("p", 2);
    Refusal.unless(p == 1 || p == 2, "its p is " + p);
    return normalize(call, p == 1 ? Normalization.BY_L1 : Normalization.BY_L2);
  }

  private static Value cumSum(NodeCall call) {
    return call.statistics()
        .runningSums(
            call.input(0), call.axis(), call.flag("exclusive", false), call.flag("reverse", false));
  }

  /** The axes are all from one on, or a single one, which is moved to the end and back. */
  private static Value normalize(NodeCall call, Normalization kind) {
    Value input = call.input(0);
    int axis = call.axis();
    int last = input.rank() - 1;
    if (call.axes().get(last)) {
      return call.statistics().normalize(kind, input, axis, 0);
    }
    int[] swap = IntStream.rangeClosed(0, last).toArray();
    swap[axis] = last;
    swap[last] = axis;
    Value rows = call.movement().transpose(input, swap);
    return call.movement().transpose(call.statistics().normalize(kind, rows, last, 0), swap);
  }

  private static List<Value> layerNorm(NodeCall call) {
    Refusal.unless(call.node().integer("stash_type", 1) == 1, "its stash_type is not FLOAT");
    Arithmetic math = call.math();
    Statistics statistics = call.statistics();
    Value input = call.input(0);
    int axis = call.axis();
    float epsilon = call.node().real("epsilon", DEFAULT_EPSILON);
    Value normal = statistics.normalize(Normalization.LAYER_NORM, input, axis, epsilon);
    Value scaled = onto(call, normal, Opcode.MUL, call.input(1));
    Value result =
        call.optional(2).map(bias -> onto(call, scaled, Opcode.ADD, bias)).orElse(scaled);
    BitSet axes = call.axes();
    Value mean = statistics.reduce(Reduction.MEAN, input, axes);
    Value centered = math.apply(Opcode.SUB, input, mean);
    Value variance =
        statistics.reduce(Reduction.MEAN, math.apply(Opcode.MUL, centered, centered), axes);
    Value deviation = math.apply(Opcode.SQRT, math.apply(Opcode.ADD, variance, epsilon));
    return List.of(result, mean, math.apply(Opcode.DIV, Value.scalar(1), deviation));
  }

  /** The statistics fold into one factor and one offset for each channel. */
  private static Value batchNorm(NodeCall call) {

    Arithmetic math = call.math();
    Value input = call.input(0).requireFloat();
    Refusal.unless(input.rank() >= 2, "its input has no channels");
    long[] perChannel = new long[input.rank() - 1];
    Arrays.fill(perChannel, 1);
    perChannel[0] = input.shape().get(1);
    IntFunction<Value> parameter = index -> call.input(index).reshape(perChannel);
    float epsilon = call.node().real("epsilon", DEFAULT_EPSILON);
    Value deviation = math.apply(Opcode.SQRT, math.apply(Opcode.ADD, parameter.apply(4), epsilon));
    Value factor = math.apply(Opcode.DIV, parameter.apply(1), deviation);
    Value shift = math.apply(Opcode.MUL, parameter.apply(3), factor);
    Value offset = math.apply(Opcode.SUB, parameter.apply(2), shift);
    return math.apply(Opcode.ADD, math.apply(Opcode.MUL, input, factor), offset);
  }

  private static Value best(NodeCall call, boolean largest) {
    boolean lastWins = call.flag("select_last_index", false);
    return call.statistics().top(call.input(0), call.axis(), 1, largest, lastWins).indexes();
  }

  private static List<Value> topK(NodeCall call) {
    long k = call.dimensions()[call.axis()];
    Statistics.Top top =
        call.statistics().top(call.input(0), call.axis(), k, call.flag("largest", true), false);
    return List.of(top.values(), top.indexes());
  }

  /** Applies a parameter that may broadcast to the value, but not the other way. */
  private static Value onto(NodeCall call, Value value, Opcode opcode, Value parameter) {
    return call.math().apply(opcode, value, parameter).reshape(value.dimensions());
  }
}
