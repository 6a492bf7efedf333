package dev.slipstream.gpu.compiler.passes;

import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;

/**
 * Finds GELU as exporters spell it before opset 20: the product of {@code x}, {@code 0.5} and
 * {@code erf(x / sqrt(2)) + 1}. That is one instruction of a chain in place of six.
 */
public record GeluFusion(OperationRecorder recorder, IrValue product) {
  /** The product as one operation if it is a GELU, and else as it is. */
  public IrValue fuse() {
    List<Operand> outer = operands(Operand.whole(product.buffer()), Opcode.MUL);
    for (int side = 0; side < outer.size(); side++) {
      List<Operand> factors = new ArrayList<>(operands(outer.get(side), Opcode.MUL));
      factors.add(outer.get(1 - side));
      if (factors.size() != 3 || factors.stream().noneMatch(factor -> isNumber(factor, 0.5))) {
        continue;
      }
      for (Operand x : factors) {
        if (!x.isImmediate() && factors.stream().anyMatch(factor -> isGate(factor, x))) {
          IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, product.count());
          recorder.add(new Pointwise(Opcode.GELU, List.of(x), out));
          return IrValue.of(out, product.dimensions());
        }
      }
    }
    return product;
  }

  private boolean isGate(Operand factor, Operand x) {
    List<Operand> sum = operands(factor, Opcode.ADD);
    List<Operand> erf =
        sum.isEmpty() || !isNumber(sum.get(1), 1) ? List.of() : operands(sum.get(0), Opcode.ERF);
    List<Operand> quotient = erf.isEmpty() ? erf : operands(erf.get(0), Opcode.DIV);
    return !quotient.isEmpty()
        && quotient.get(0).equals(x)
        && isNumber(quotient.get(1), Math.sqrt(2));
  }

  private static boolean isNumber(Operand operand, double number) {
    return operand.isImmediate() && operand.getDouble(0) == (float) number;
  }

  /** What made a result that is read whole, or nothing if another opcode made it. */
  private List<Operand> operands(Operand result, Opcode opcode) {
    return result.isWhole(product.count())
            && recorder.writer(result.buffer()) instanceof Pointwise writer
            && writer.opcode() == opcode
        ? writer.operands()
        : List.of();
  }
}
