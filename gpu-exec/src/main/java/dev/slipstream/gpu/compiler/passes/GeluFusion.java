package dev.slipstream.gpu.compiler.passes;

import dev.slipstream.gpu.compiler.ir.ElementwiseOpcode;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrOperand;
import dev.slipstream.gpu.compiler.ir.IrOperation.Pointwise;
import dev.slipstream.gpu.compiler.ir.IrValue;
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
    List<IrOperand> outer = operands(IrOperand.whole(product.buffer()), ElementwiseOpcode.MUL);
    for (int side = 0; side < outer.size(); side++) {
      List<IrOperand> factors = new ArrayList<>(operands(outer.get(side), ElementwiseOpcode.MUL));
      factors.add(outer.get(1 - side));
      if (factors.size() != 3 || factors.stream().noneMatch(factor -> isNumber(factor, 0.5))) {
        continue;
      }
      for (IrOperand x : factors) {
        if (!x.isImmediate() && factors.stream().anyMatch(factor -> isGate(factor, x))) {
          IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, product.count());
          recorder.add(new Pointwise(ElementwiseOpcode.GELU, List.of(x), out));
          return IrValue.of(out, product.dimensions());
        }
      }
    }
    return product;
  }

  private boolean isGate(IrOperand factor, IrOperand x) {
    List<IrOperand> sum = operands(factor, ElementwiseOpcode.ADD);
    List<IrOperand> erf =
        sum.isEmpty() || !isNumber(sum.get(1), 1)
            ? List.of()
            : operands(sum.get(0), ElementwiseOpcode.ERF);
    List<IrOperand> quotient = erf.isEmpty() ? erf : operands(erf.get(0), ElementwiseOpcode.DIV);
    return !quotient.isEmpty()
        && quotient.get(0).equals(x)
        && isNumber(quotient.get(1), Math.sqrt(2));
  }

  private static boolean isNumber(IrOperand operand, double number) {
    return operand.isImmediate() && operand.getDouble(0) == (float) number;
  }

  /** What made a result that is read whole, or nothing if another opcode made it. */
  private List<IrOperand> operands(IrOperand result, ElementwiseOpcode opcode) {
    return result.isWhole(product.count())
            && recorder.writer(result.buffer()) instanceof Pointwise writer
            && writer.opcode() == opcode
        ? writer.operands()
        : List.of();
  }
}
