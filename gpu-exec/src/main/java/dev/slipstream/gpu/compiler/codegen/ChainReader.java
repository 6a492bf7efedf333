package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain.Instruction;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Takes from the start of a chain the instructions that a specialized kernel has. */
final class ChainReader {
  private static final Instruction RELU =
      new Instruction(Opcode.MAX, ElementwiseChain.IMMEDIATE, false, 0);
  private static final Instruction GELU =
      new Instruction(Opcode.GELU, ElementwiseChain.ACCUMULATOR, false, 0);

  private final Deque<Instruction> code;
  private final List<Operand> operands;

  ChainReader(ElementwiseChain chain) {
    code = new ArrayDeque<>(chain.code());
    operands = chain.operands();
  }

  /** The tensor that the next instruction reads, if it has this opcode, which must commute. */
  @Nullable Operand take(Opcode opcode) {
    Instruction next = code.peek();
    return next != null && next.opcode() == opcode && next.source() < operands.size()
        ? operands.get(code.pop().source())
        : null;
  }

  /** Its part of a kernel's name, which is empty if the next instruction is no activation. */
  String activation() {
    String name = RELU.equals(code.peek()) ? "relu_" : GELU.equals(code.peek()) ? "gelu_" : "";
    if (!name.isEmpty()) {
      code.pop();
    }
    return name;
  }

  boolean isDone() {
    return code.isEmpty();
  }
}
