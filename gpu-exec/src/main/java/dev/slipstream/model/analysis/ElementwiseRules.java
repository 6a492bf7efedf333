package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Operators that work on each element alone, and the arithmetic that models do on shapes. */
final class ElementwiseRules {
  private static final String UNARY =
      "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu"
          + " HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal"
          + " RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt"
          + " Swish Tan Tanh ThresholdedRelu com.microsoft.Gelu com.microsoft.QuickGelu";
  private static final String BROADCASTING =
      "And BitShift BitwiseAnd BitwiseOr BitwiseXor Greater GreaterOrEqual Less LessOrEqual"
          + " Max Mean Min Or Pow PRelu StringConcat Sum Xor com.microsoft.BiasGelu"
          + " com.microsoft.FastGelu";

  private ElementwiseRules() {}

  static void addTo(ShapeRuleTable rules) {
    rules.one(UNARY + " CastLike", call -> call.data(0).mapped());
    rules.one(BROADCASTING, call -> AxisAlignment.broadcast(call.all()));
    rules.one("Add Div Equal Mod Mul Sub Where", ElementwiseRules::arithmetic);
    rules.one("Clip", call -> call.firstAmongWeights().mapped());
    rules.one("Identity", call -> call.any(0));
    rules.one("Cast", ElementwiseRules::cast);
    rules.many("Dropout", ElementwiseRules::dropout);
    rules.one("QuantizeLinear DequantizeLinear", ElementwiseRules::quantize);
    rules.one(
        "DynamicQuantizeLinear",
        call -> {
          throw new AnalysisException("takes its scale from the whole batch");
        });
  }

  private static TensorInfo cast(NodeContext call) {
    TensorInfo input = call.any(0);
    long type = call.integer("to", 0);
    boolean fitsInt =
        input.integers() != null
            && input.integers().stream()
                .allMatch(n -> TensorInfo.countsRows(n) || n == n.intValue());
    boolean keeps =
        type == OnnxDataTypes.code(ElementType.INT64)
            || (type == OnnxDataTypes.code(ElementType.INT32) && fitsInt);
    return keeps ? input : call.data(0).mapped();
  }

  private static List<TensorInfo> dropout(NodeContext call) {
    if (call.has(2) && call.constants(2).get(0) != 0) {
      throw new AnalysisException("is in training mode");
    }
    return Collections.nCopies(2, call.firstAmongWeights().mapped());
  }

  private static TensorInfo quantize(NodeContext call) {
    TensorInfo input = call.firstAmongWeights();
    if (input.hasRows() && call.any(1).elements() > 1) {
      if (call.integer("block_size", 0) != 0) {
        throw AnalysisException.byPosition();
      }
      input.withinRow(call.integer("axis", 1));
    }
    return input.mapped();
  }

  private static TensorInfo arithmetic(NodeContext call) {
    List<TensorInfo> operands = call.all();
    if (operands.stream().anyMatch(operand -> operand.integers() == null || operand.rank() > 1)) {
      return AxisAlignment.broadcast(operands);
    }
    TensorInfo result = AxisAlignment.broadcast(operands.stream().map(TensorInfo::mapped).toList());
    List<Long> integers = new ArrayList<>();
    for (int i = 0; i < result.elements(); i++) {
      long[] arguments = new long[operands.size()];
      for (int operand = 0; operand < arguments.length; operand++) {
        arguments[operand] = call.sizes(operand).get(i % call.sizes(operand).size());
      }
      try {
        integers.add(compute(call, arguments));
      } catch (ArithmeticException e) {
        // Integers that overflow are data, and no shape.
        return AxisAlignment.broadcast(operands);
      }
    }
    return result.withIntegers(integers);
  }

  private static long compute(NodeContext call, long[] arguments) {
    long a = arguments[0];
    long b = arguments[1];
    String operator = call.node().operator();
    if (operator.equals("Where")) {
      return a != 0 ? b : arguments[2];
    }
    if ((TensorInfo.countsRows(a) || TensorInfo.countsRows(b))
        && !holdsForEveryBatch(operator, a, b)) {
      throw AnalysisException.byBatchSize();
    }
    return switch (operator) {
      case "Add" -> unwrapped(Math.addExact(a, b));
      case "Sub" -> unwrapped(Math.subtractExact(a, b));
      case "Mul" -> unwrapped(Math.multiplyExact(a, b));
      case "Div" -> a / b;
      case "Mod" -> call.integer("fmod", 0) == 0 ? Math.floorMod(a, b) : a % b;
      default -> a == b ? 1 : 0;
    };
  }

  /** The rules know no types, so a result must be one that INT32 would give too. */
  private static long unwrapped(long result) {
    return TensorInfo.countsRows(result) ? result : Math.toIntExact(result);
  }

  /** Whether the result is a constant, or a constant times the batch size. */
  private static boolean holdsForEveryBatch(String operator, long a, long b) {
    boolean both = TensorInfo.countsRows(a) && TensorInfo.countsRows(b);
    return switch (operator) {
      case "Add", "Sub" -> both || a == 0 || b == 0;
      case "Mul" -> !both;
      case "Div" -> a % b == 0;
      case "Equal" -> both || Long.signum(a) != Long.signum(b);
      default -> false;
    };
  }
}
