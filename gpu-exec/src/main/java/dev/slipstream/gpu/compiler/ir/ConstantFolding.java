package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Float16;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/** Computes operations on constants at compile time, to the answers of the kernels. */
public final class ConstantFolding {
  /** A result may outgrow its operands up to this, so that weights do not grow with the batch. */
  private static final int SMALL = 1024;

  private ConstantFolding() {}

  public static boolean applies(int count, List<IrBuffer> inputs) {
    return inputs.stream().allMatch(IrBuffer::isConstant)
        && count <= Math.max(SMALL, inputs.stream().mapToLong(IrBuffer::count).sum());
  }

  /** Empty for the few functions that are left to the GPU. */
  public static Optional<IrBuffer> map(
      Opcode opcode, List<Operand> operands, ElementType type, int count) {
    Operand a = operands.get(0);
    Operand b = operands.get(Math.min(1, operands.size() - 1));
    DoubleBinaryOperator real = a.buffer().isReal() ? real(opcode) : null;
    if (real == null && a.buffer().isReal()) {
      return Optional.empty();
    }
    IrBuffer out = IrBuffer.constant(type, count);
    for (int i = 0; i < count; i++) {
      if (real != null) {
        out.setDouble(i, real.applyAsDouble(a.getDouble(i), b.getDouble(i)));
      } else if (opcode == Opcode.WHERE) {
        out.setLong(i, operands.get(a.getLong(i) != 0 ? 1 : 2).getLong(i));
      } else if (out.isReal()) {
        // Through a double, a long would be rounded twice.
        out.setDouble(i, type == ElementType.FLOAT ? (float) a.getLong(i) : a.getDouble(i));
      } else {
        out.setLong(i, integer(opcode, a.getLong(i), b.getLong(i)));
      }
    }
    return Optional.of(out);
  }

  public static void copy(Operand from, Operand to, int count) {
    for (int i = 0; i < count; i++) {
      to.buffer().setLong(to.layout().locate(i), from.getLong(i));
    }
  }

  public static double reduce(ReductionKind kind, DoubleStream terms) {
    return switch (kind) {
      case SUM -> terms.sum();
      case MEAN -> terms.average().orElse(Double.NaN);
      case SUM_SQUARE -> terms.map(x -> x * x).sum();
      case L1 -> terms.map(Math::abs).sum();
      case L2 -> Math.sqrt(reduce(ReductionKind.SUM_SQUARE, terms));
      case PRODUCT -> terms.reduce(1, (x, y) -> x * y);
      case MAX -> terms.reduce((x, y) -> y > x ? y : x).orElse(Double.NEGATIVE_INFINITY);
      case MIN -> terms.reduce((x, y) -> y < x ? y : x).orElse(Double.POSITIVE_INFINITY);
    };
  }

  private static @Nullable DoubleBinaryOperator real(Opcode opcode) {
    return switch (opcode) {
      case ADD -> (x, y) -> x + y;
      case SUB -> (x, y) -> x - y;
      case MUL -> (x, y) -> x * y;
      case DIV -> (x, y) -> x / y;
      case MAX -> Math::max;
      case MIN -> Math::min;
      case POW -> (x, y) -> x == 1 ? 1 : Math.pow(x, y);
      case NEG -> (x, y) -> -x;
      case ABS -> (x, y) -> Math.abs(x);
      case SQRT -> (x, y) -> Math.sqrt(x);
      case EXP -> (x, y) -> Math.exp(x);
      case LOG -> (x, y) -> Math.log(x);
      case SIN -> (x, y) -> Math.sin(x);
      case COS -> (x, y) -> Math.cos(x);
      case ROUND_TO_HALF ->
          (x, y) -> Math.abs(x) <= Float16.LARGEST ? Float16.widen(Float16.narrow((float) x)) : x;
      case FLOOR -> (x, y) -> Math.floor(x);
      case CEIL -> (x, y) -> Math.ceil(x);
      case EQUAL -> (x, y) -> x == y ? 1 : 0;
      case LESS -> (x, y) -> x < y ? 1 : 0;
      case LESS_OR_EQUAL -> (x, y) -> x <= y ? 1 : 0;
      case CAST -> (x, y) -> x;
      default -> null;
    };
  }

  private static long integer(Opcode opcode, long x, long y) {
    return switch (opcode) {
      case ADD -> x + y;
      case SUB -> x - y;
      case MUL -> x * y;
      case DIV -> x / y;
      case MOD -> Math.floorMod(x, y);
      case MAX -> Math.max(x, y);
      case MIN -> Math.min(x, y);
      case NEG -> -x;
      case ABS -> Math.abs(x);
      case EQUAL -> x == y ? 1 : 0;
      case LESS -> x < y ? 1 : 0;
      case LESS_OR_EQUAL -> x <= y ? 1 : 0;
      case CAST -> x;
      default -> throw new IllegalStateException(opcode + " takes no integers");
    };
  }
}
