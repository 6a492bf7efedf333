package dev.slipstream.gpu.compiler;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import java.util.List;

/**
 * Keeps the work on constants in proportion to the model's files. Thirty nodes that each join a
 * constant to itself would otherwise fill any heap. One thread at a time.
 */
final class ConstantFoldingBudget {
  private static final long ELEMENTS_FOR_ANY_MODEL = 8 << 20;
  private static final long ELEMENTS_PER_BYTE = 4;

  private long elementsLeft;

  ConstantFoldingBudget(long modelBytes) {
    elementsLeft = ELEMENTS_FOR_ANY_MODEL + ELEMENTS_PER_BYTE * modelBytes;
  }

  /** The compiler reads all constants of a node that it folds, and of others only the integers. */
  void spendOnInputs(List<IrValue> inputs) {
    boolean folds = inputs.stream().allMatch(input -> input.buffer().isConstant());
    spendOn(inputs.stream().filter(input -> folds || !input.buffer().isReal()).toList());
  }

  void spendOn(List<IrValue> values) {
    for (IrValue value : values) {
      elementsLeft -= value.buffer().isConstant() ? value.count() : 0;
    }
    LoweringException.unless(
        elementsLeft >= 0, "its constants grow out of proportion to its files");
  }
}
