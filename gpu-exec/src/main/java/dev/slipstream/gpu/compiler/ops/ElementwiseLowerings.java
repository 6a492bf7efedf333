package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.ElementwiseOpcode;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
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
            Map.entry("Abs", ElementwiseOpcode.ABS),
            Map.entry("Ceil", ElementwiseOpcode.CEIL),
            Map.entry("Erf", ElementwiseOpcode.ERF),
            Map.entry("Exp", ElementwiseOpcode.EXP),
            Map.entry("Floor", ElementwiseOpcode.FLOOR),
            Map.entry("Log", ElementwiseOpcode.LOG),
            Map.entry("Neg", ElementwiseOpcode.NEG),
            Map.entry("Sigmoid", ElementwiseOpcode.SIGMOID),
            Map.entry("Softplus", ElementwiseOpcode.SOFTPLUS),
            Map.entry("Sqrt", ElementwiseOpcode.SQRT),
            Map.entry("Tanh", ElementwiseOpcode.TANH))
        .forEach((name, opcode) -> table.add(name, c -> c.math().apply(opcode, c.input(0))));
    // A boolean is 0 or 1, so And is the minimum and Or the maximum.
    Map.ofEntries(
            Map.entry("Add", ElementwiseOpcode.ADD),
            Map.entry("And", ElementwiseOpcode.MIN),
            Map.entry("Equal", ElementwiseOpcode.EQUAL),
            Map.entry("Less", ElementwiseOpcode.LESS),
            Map.entry("LessOrEqual", ElementwiseOpcode.LESS_OR_EQUAL),
            Map.entry("Max", ElementwiseOpcode.MAX),
            Map.entry("Min", ElementwiseOpcode.MIN),
            Map.entry("Or", ElementwiseOpcode.MAX),
            Map.entry("PRelu", ElementwiseOpcode.LEAKY_RELU),
            Map.entry("Sub", ElementwiseOpcode.SUB),
            Map.entry("Sum", ElementwiseOpcode.ADD))
        .forEach((name, opcode) -> table.add(name, c -> combine(c, opcode)));
    table.add("Div", c -> c.reductions().asLayerNorm(combine(c, ElementwiseOpcode.DIV)));
    table.add("Mul", c -> new GeluFusion(c.recorder(), combine(c, ElementwiseOpcode.MUL)).fuse());
    table.add("Greater", c -> c.math().apply(ElementwiseOpcode.LESS, c.input(1), c.input(0)));
    table.add(
        "GreaterOrEqual",
        c -> c.math().apply(ElementwiseOpcode.LESS_OR_EQUAL, c.input(1), c.input(0)));
    table.add("Not", c -> not(c, c.input(0)));
    table.add("Xor", c -> not(c, combine(c, ElementwiseOpcode.EQUAL)));
    table.add(
        "IsNaN", c -> not(c, c.math().apply(ElementwiseOpcode.EQUAL, c.input(0), c.input(0))));
    table.add("Where", c -> c.math().where(c.input(0), c.input(1), c.input(2)));
    table.add(
        "Reciprocal", c -> c.math().apply(ElementwiseOpcode.DIV, IrValue.scalar(1), c.input(0)));
    table.add("Relu", c -> c.math().apply(ElementwiseOpcode.MAX, c.input(0), zeroLike(c.input(0))));
    table.add("LeakyRelu", c -> withAlpha(c, ElementwiseOpcode.LEAKY_RELU, 0.01f));
    table.add("Elu", c -> withAlpha(c, ElementwiseOpcode.ELU, 1));
    table.add(
        "HardSigmoid",
        c -> hardSigmoid(c, c.node().real("alpha", 0.2f), c.node().real("beta", 0.5f)));
    table.add(
        "HardSwish",
        c -> c.math().apply(ElementwiseOpcode.MUL, c.input(0), hardSigmoid(c, 1f / 6, 0.5f)));
    table.add("Gelu", ElementwiseLowerings::gelu);
    table.add("Pow", ElementwiseLowerings::pow);
    table.add("Mod", ElementwiseLowerings::mod);
    table.add("Clip", ElementwiseLowerings::clip);
    table.add("Cast", ElementwiseLowerings::cast);
    table.add("CastLike", c -> c.math().cast(c.input(0), c.input(1).type()));
  }

  private static IrValue combine(LoweringContext call, ElementwiseOpcode opcode) {
    return call.inputs().stream().reduce((a, b) -> call.math().apply(opcode, a, b)).orElseThrow();
  }

  private static IrValue not(LoweringContext call, IrValue value) {
    return call.math().apply(ElementwiseOpcode.EQUAL, value, zeroLike(value));
  }

  private static IrValue zeroLike(IrValue value) {
    return IrValue.scalar(value.buffer().type(), 0);
  }

  private static IrValue withAlpha(
      LoweringContext call, ElementwiseOpcode opcode, float otherwise) {
    return call.math().apply(opcode, call.input(0), call.node().real("alpha", otherwise));
  }

  private static IrValue hardSigmoid(LoweringContext call, float alpha, float beta) {
    ElementwiseBuilder math = call.math();
    IrValue line = math.apply(ElementwiseOpcode.ADD, math.scale(call.input(0), alpha), beta);
    return math.apply(ElementwiseOpcode.MIN, math.apply(ElementwiseOpcode.MAX, line, 0), 1);
  }

  private static IrValue gelu(LoweringContext call) {
    boolean byTanh = call.node().string("approximate", "none").equals("tanh");
    return call.math()
        .apply(byTanh ? ElementwiseOpcode.GELU_TANH : ElementwiseOpcode.GELU, call.input(0));
  }

  private static IrValue pow(LoweringContext call) {
    ElementwiseBuilder math = call.math();
    IrValue base = call.input(0).requireFloat();
    IrValue exponent = math.cast(call.input(1), ElementType.FLOAT);
    boolean known =
        exponent.buffer().isConstant() && exponent.count() == 1 && exponent.rank() <= base.rank();
    if (known && (exponent.number() == 2 || exponent.number() == 3)) {
      IrValue square = math.apply(ElementwiseOpcode.MUL, base, base);
      return exponent.number() == 2 ? square : math.apply(ElementwiseOpcode.MUL, square, base);
    }
    return math.apply(ElementwiseOpcode.POW, base, exponent);
  }

  private static IrValue mod(LoweringContext call) {
    LoweringException.unless(!call.flag("fmod", false), "it does not take fmod=1 on the GPU");
    return combine(call, ElementwiseOpcode.MOD);
  }

  private static IrValue clip(LoweringContext call) {
    IrValue raised = bound(call, call.input(0), ElementwiseOpcode.MAX, 1, "min", -Float.MAX_VALUE);
    return bound(call, raised, ElementwiseOpcode.MIN, 2, "max", Float.MAX_VALUE);
  }

  /** A bound that is left out is the largest finite float, which still clips an infinity. */
  private static IrValue bound(
      LoweringContext call,
      IrValue value,
      ElementwiseOpcode opcode,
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
    ElementType type =
        OnnxDataTypes.elementType(code)
            .orElseThrow(
                () -> new LoweringException("the GPU lacks the type " + OnnxDataTypes.name(code)));
    return call.math().cast(call.input(0), type);
  }
}
