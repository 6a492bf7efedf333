package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.passes.GeluFusion;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.tensor.ElementType;
import java.util.Map;
import java.util.Optional;

/** ONNX's operators that work on each element alone. */
final class ElementwiseLowerings {
  private ElementwiseLowerings() {}

  static void addTo(LoweringTable table) {
    Map.ofEntries(
            Map.entry("Abs", Opcode.ABS),
            Map.entry("Ceil", Opcode.CEIL),
            Map.entry("Cos", Opcode.COS),
            Map.entry("Erf", Opcode.ERF),
            Map.entry("Exp", Opcode.EXP),
            Map.entry("Floor", Opcode.FLOOR),
            Map.entry("Log", Opcode.LOG),
            Map.entry("Neg", Opcode.NEG),
            Map.entry("Sigmoid", Opcode.SIGMOID),
            Map.entry("Sin", Opcode.SIN),
            Map.entry("Softplus", Opcode.SOFTPLUS),
            Map.entry("Sqrt", Opcode.SQRT),
            Map.entry("Tanh", Opcode.TANH))
        .forEach((name, opcode) -> table.add(name, c -> c.math().apply(opcode, c.input(0))));
    // A boolean is 0 or 1, so And is the minimum and Or the maximum.
    Map.ofEntries(
            Map.entry("Add", Opcode.ADD),
            Map.entry("And", Opcode.MIN),
            Map.entry("Equal", Opcode.EQUAL),
            Map.entry("Less", Opcode.LESS),
            Map.entry("LessOrEqual", Opcode.LESS_OR_EQUAL),
            Map.entry("Max", Opcode.MAX),
            Map.entry("Min", Opcode.MIN),
            Map.entry("Or", Opcode.MAX),
            Map.entry("PRelu", Opcode.LEAKY_RELU),
            Map.entry("Sub", Opcode.SUB),
            Map.entry("Sum", Opcode.ADD))
        .forEach((name, opcode) -> table.add(name, c -> combine(c, opcode)));
    table.add("Div", c -> c.reductions().asLayerNorm(combine(c, Opcode.DIV)));
    table.add("Mul", c -> new GeluFusion(c.recorder(), combine(c, Opcode.MUL)).fuse());
    table.add("Greater", c -> c.math().apply(Opcode.LESS, c.input(1), c.input(0)));
    table.add("GreaterOrEqual", c -> c.math().apply(Opcode.LESS_OR_EQUAL, c.input(1), c.input(0)));
    table.add("Not", c -> not(c, c.input(0)));
    table.add("Xor", c -> not(c, combine(c, Opcode.EQUAL)));
    table.add("IsNaN", c -> not(c, c.math().apply(Opcode.EQUAL, c.input(0), c.input(0))));
    table.add("Where", c -> c.math().where(c.input(0), c.input(1), c.input(2)));
    table.add("Reciprocal", c -> c.math().apply(Opcode.DIV, IrValue.scalar(1), c.input(0)));
    table.add("Relu", c -> c.math().apply(Opcode.MAX, c.input(0), zeroLike(c.input(0))));
    table.add("LeakyRelu", c -> withAlpha(c, Opcode.LEAKY_RELU, 0.01f));
    table.add("Elu", c -> withAlpha(c, Opcode.ELU, 1));
    table.add(
        "HardSigmoid",
        c -> hardSigmoid(c, c.node().real("alpha", 0.2f), c.node().real("beta", 0.5f)));
    table.add(
        "HardSwish", c -> c.math().apply(Opcode.MUL, c.input(0), hardSigmoid(c, 1f / 6, 0.5f)));
    table.add("Gelu", ElementwiseLowerings::gelu);
    table.add("Pow", ElementwiseLowerings::pow);
    table.add("Mod", ElementwiseLowerings::mod);
    table.add("Clip", ElementwiseLowerings::clip);
    table.add("Cast", ElementwiseLowerings::cast);
    table.add("CastLike", c -> c.math().cast(c.input(0), c.input(1).type()));
  }

  private static IrValue combine(LoweringContext call, Opcode opcode) {
    return call.inputs().stream().reduce((a, b) -> call.math().apply(opcode, a, b)).orElseThrow();
  }

  private static IrValue not(LoweringContext call, IrValue value) {
    return call.math().apply(Opcode.EQUAL, value, zeroLike(value));
  }

  private static IrValue zeroLike(IrValue value) {
    return IrValue.scalar(value.buffer().type(), 0);
  }

  private static IrValue withAlpha(LoweringContext call, Opcode opcode, float otherwise) {
    return call.math().apply(opcode, call.input(0), call.node().real("alpha", otherwise));
  }

  private static IrValue hardSigmoid(LoweringContext call, float alpha, float beta) {
    ElementwiseBuilder math = call.math();
    IrValue line = math.apply(Opcode.ADD, math.scale(call.input(0), alpha), beta);
    return math.apply(Opcode.MIN, math.apply(Opcode.MAX, line, 0), 1);
  }

  private static IrValue gelu(LoweringContext call) {
    boolean byTanh = call.node().string("approximate", "none").equals("tanh");
    return call.math().apply(byTanh ? Opcode.GELU_TANH : Opcode.GELU, call.input(0));
  }

  private static IrValue pow(LoweringContext call) {
    ElementwiseBuilder math = call.math();
    IrValue base = call.input(0).requireFloat();
    IrValue exponent = math.cast(call.input(1), ElementType.FLOAT);
    boolean known =
        exponent.buffer().isConstant() && exponent.count() == 1 && exponent.rank() <= base.rank();
    if (known && (exponent.number() == 2 || exponent.number() == 3)) {
      IrValue square = math.apply(Opcode.MUL, base, base);
      return exponent.number() == 2 ? square : math.apply(Opcode.MUL, square, base);
    }
    return math.apply(Opcode.POW, base, exponent);
  }

  private static IrValue mod(LoweringContext call) {
    LoweringException.unless(!call.flag("fmod", false), "it does not take fmod=1 on the GPU");
    return combine(call, Opcode.MOD);
  }

  private static IrValue clip(LoweringContext call) {
    IrValue raised = bound(call, call.input(0), Opcode.MAX, 1, "min", -Float.MAX_VALUE);
    return bound(call, raised, Opcode.MIN, 2, "max", Float.MAX_VALUE);
  }

  /** A bound that is left out is the largest finite float, which still clips an infinity. */
  private static IrValue bound(
      LoweringContext call,
      IrValue value,
      Opcode opcode,
      int input,
      String attribute,
      float otherwise) {
    Optional<IrValue> bound = call.optional(input);
    if (bound.isPresent()) {
      return call.math().apply(opcode, value, bound.get().reshape());
    }
    return value.buffer().isReal()
        ? call.math().apply(opcode, value, call.node().real(attribute, otherwise))
        : value;
  }

  private static IrValue cast(LoweringContext call) {
    long code = call.node().integer("to", 0);
    if (code == OnnxDataTypes.FLOAT16) {
      return call.math()
          .apply(Opcode.ROUND_TO_HALF, call.math().cast(call.input(0), ElementType.FLOAT));
    }
    ElementType type =
        OnnxDataTypes.elementType(code)
            .orElseThrow(
                () -> new LoweringException("the GPU lacks the type " + OnnxDataTypes.name(code)));
    return call.math().cast(call.input(0), type);
  }
}
