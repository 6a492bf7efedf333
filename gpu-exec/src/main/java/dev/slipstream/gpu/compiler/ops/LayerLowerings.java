package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.ReductionKind;
import dev.slipstream.gpu.compiler.passes.AttentionFusion;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** ONNX's products, normalizations, reductions and selections. */
final class LayerLowerings {
  private static final float DEFAULT_EPSILON = 1e-5f;

  private LayerLowerings() {}

  static void addTo(LoweringTable table) {
    table.add("Gemm", LayerLowerings::gemm);
    table.add("MatMul", LayerLowerings::matMul);
    table.add("Attention", c -> new AttentionLowering(c).lower());
    table.add("Softmax", c -> normalize(c, NormalizationKind.SOFTMAX));
    table.add("LogSoftmax", c -> normalize(c, NormalizationKind.LOG_SOFTMAX));
    table.addWithOutputs("LayerNormalization", LayerLowerings::layerNorm);
    table.add("BatchNormalization", LayerLowerings::batchNorm);
    table.add("LpNormalization", LayerLowerings::lpNorm);
    table.add("CumSum", LayerLowerings::cumSum);
    Map.of(
            "ReduceSum", ReductionKind.SUM,
            "ReduceMean", ReductionKind.MEAN,
            "ReduceSumSquare", ReductionKind.SUM_SQUARE,
            "ReduceL1", ReductionKind.L1,
            "ReduceL2", ReductionKind.L2,
            "ReduceProd", ReductionKind.PRODUCT,
            "ReduceMax", ReductionKind.MAX,
            "ReduceMin", ReductionKind.MIN)
        .forEach(
            (name, kind) ->
                table.add(name, c -> c.reductions().reduce(kind, c.input(0), c.axes())));
    table.add("ArgMax", c -> best(c, true));
    table.add("ArgMin", c -> best(c, false));
    table.addWithOutputs("TopK", LayerLowerings::topK);
  }

  private static IrValue gemm(LoweringContext call) {
    IrValue a = call.input(0);
    IrValue b = call.input(1);
    LoweringException.unless(a.rank() == 2 && b.rank() == 2, "it needs two matrices");
    float alpha = call.node().real("alpha", 1);
    float beta = call.node().real("beta", 1);
    IrValue product =
        call.products()
            .multiply(a, call.flag("transA", false), b, call.flag("transB", false), alpha);
    if (call.optional(2).isEmpty() || beta == 0) {
      return product;
    }
    return onto(call, product, Opcode.ADD, call.math().scale(call.input(2), beta));
  }

  private static IrValue matMul(LoweringContext call) {
    IrValue a = call.input(0);
    IrValue b = call.input(1);
    LoweringException.unless(a.rank() > 0 && b.rank() > 0, "it cannot multiply a scalar");
    Optional<IrValue> attention = new AttentionFusion(call.recorder()).of(a, b);
    if (attention.isPresent()) {
      return attention.get();
    }
    IrValue left = a.rank() == 1 ? a.reshape(1, a.count()) : a;
    IrValue right = b.rank() == 1 ? b.reshape(b.count(), 1) : b;
    return call.products().multiply(left, false, right, false, 1);
  }

  private static IrValue lpNorm(LoweringContext call) {
    long p = call.node().integer("p", 2);
    LoweringException.unless(p == 1 || p == 2, "its p is " + p);
    return normalize(call, p == 1 ? NormalizationKind.BY_L1 : NormalizationKind.BY_L2);
  }

  private static IrValue cumSum(LoweringContext call) {
    return call.reductions()
        .runningSums(
            call.input(0), call.axis(), call.flag("exclusive", false), call.flag("reverse", false));
  }

  /** The axes are all from one on, or a single one, which is moved to the end and back. */
  private static IrValue normalize(LoweringContext call, NormalizationKind kind) {
    IrValue input = call.input(0);
    int axis = call.axis();
    int last = input.rank() - 1;
    if (call.axes().get(last)) {
      return call.reductions().normalize(kind, input, axis, 0);
    }
    int[] swap = IntStream.rangeClosed(0, last).toArray();
    swap[axis] = last;
    swap[last] = axis;
    IrValue rows = call.movement().transpose(input, swap);
    return call.movement().transpose(call.reductions().normalize(kind, rows, last, 0), swap);
  }

  private static List<IrValue> layerNorm(LoweringContext call) {
    LoweringException.unless(
        call.node().integer("stash_type", 1) == 1, "its stash_type is not FLOAT");
    ElementwiseBuilder math = call.math();
    ReductionBuilder statistics = call.reductions();
    IrValue input = call.input(0);
    int axis = call.axis();
    float epsilon = call.node().real("epsilon", DEFAULT_EPSILON);
    IrValue normal = statistics.normalize(NormalizationKind.LAYER_NORM, input, axis, epsilon);
    IrValue scaled = onto(call, normal, Opcode.MUL, call.input(1));
    IrValue result =
        call.optional(2).map(bias -> onto(call, scaled, Opcode.ADD, bias)).orElse(scaled);
    BitSet axes = call.axes();
    IrValue mean = statistics.reduce(ReductionKind.MEAN, input, axes);
    IrValue centered = math.apply(Opcode.SUB, input, mean);
    IrValue variance =
        statistics.reduce(ReductionKind.MEAN, math.apply(Opcode.MUL, centered, centered), axes);
    IrValue deviation = math.apply(Opcode.SQRT, math.apply(Opcode.ADD, variance, epsilon));
    return List.of(result, mean, math.apply(Opcode.DIV, IrValue.scalar(1), deviation));
  }

  /** The statistics fold into one factor and one offset for each channel. */
  private static IrValue batchNorm(LoweringContext call) {

    ElementwiseBuilder math = call.math();
    IrValue input = call.input(0).requireFloat();
    LoweringException.unless(input.rank() >= 2, "its input has no channels");
    long[] perChannel = new long[input.rank() - 1];
    Arrays.fill(perChannel, 1);
    perChannel[0] = input.shape().get(1);
    IntFunction<IrValue> parameter = index -> call.input(index).reshape(perChannel);
    float epsilon = call.node().real("epsilon", DEFAULT_EPSILON);
    IrValue deviation =
        math.apply(Opcode.SQRT, math.apply(Opcode.ADD, parameter.apply(4), epsilon));
    IrValue factor = math.apply(Opcode.DIV, parameter.apply(1), deviation);
    IrValue shift = math.apply(Opcode.MUL, parameter.apply(3), factor);
    IrValue offset = math.apply(Opcode.SUB, parameter.apply(2), shift);
    return math.apply(Opcode.ADD, math.apply(Opcode.MUL, input, factor), offset);
  }

  private static IrValue best(LoweringContext call, boolean largest) {
    boolean lastWins = call.flag("select_last_index", false);
    return call.reductions().top(call.input(0), call.axis(), 1, largest, lastWins).indexes();
  }

  private static List<IrValue> topK(LoweringContext call) {
    long k = call.dimensions()[call.axis()];
    ReductionBuilder.Top top =
        call.reductions().top(call.input(0), call.axis(), k, call.flag("largest", true), false);
    return List.of(top.values(), top.indexes());
  }

  /** Applies a parameter that may broadcast to the value, but not the other way. */
  private static IrValue onto(
      LoweringContext call, IrValue value, Opcode opcode, IrValue parameter) {
    return call.math().apply(opcode, value, parameter).reshape(value.dimensions());
  }
}
