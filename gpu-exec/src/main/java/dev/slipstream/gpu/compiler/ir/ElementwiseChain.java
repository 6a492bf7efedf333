package dev.slipstream.gpu.compiler.ir;

import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.plan.KernelArgument;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Element-wise operators as a program for an accumulator. It is the struct in chain.cuh. */
public record ElementwiseChain(List<Instruction> code, List<Operand> operands) {
  public static final ElementwiseChain EMPTY = new ElementwiseChain(List.of(), List.of());
  public static final int MAX_OPERANDS = 4;

  private static final int MAX_INSTRUCTIONS = 20;
  private static final int INSTRUCTION_MEMBERS = 4;
  private static final int REGISTERS = 3;
  private static final int FIRST_REGISTER = MAX_OPERANDS;
  public static final int ACCUMULATOR = FIRST_REGISTER + REGISTERS;
  public static final int IMMEDIATE = ACCUMULATOR + 1;

  /** A source below {@link #MAX_OPERANDS} is one of the operands. */
  public record Instruction(Opcode opcode, int source, boolean swapped, float immediate) {}

  public static ElementwiseChain loading(IrBuffer buffer) {
    return new ElementwiseChain(
        List.of(new Instruction(Opcode.LOAD, 0, false, 0)), List.of(Operand.whole(buffer)));
  }

  /**
   * Assembles operations that read each other's results whole, and whose last makes the chain's.
   *
   * @param given what the accumulator holds at the start, if anything
   * @return empty if they need more instructions, operands or registers than a chain has
   */
  public static Optional<ElementwiseChain> of(
      List<Pointwise> operations, @Nullable IrBuffer given) {
    return new Assembler(operations, given).assemble();
  }

  public List<IrBuffer> buffers() {
    return operands.stream().map(Operand::buffer).toList();
  }

  @SuppressWarnings("EnumOrdinal") // The kernel's enum has the same order.
  public KernelArgument.ByValue argument(Predicate<IrBuffer> isHalf) {
    int halves = 0;
    for (int i = 0; i < operands.size(); i++) {
      halves |= isHalf.test(operands.get(i).buffer()) ? 1 << i : 0;
    }
    StructWriter struct = new StructWriter().putInt(code.size()).putInt(halves);
    for (Instruction each : code) {
      struct.putInt(each.opcode.ordinal()).putInt(each.source);
      struct.putInt(each.swapped ? 1 : 0).putFloat(each.immediate);
    }
    struct.skip((MAX_INSTRUCTIONS - code.size()) * INSTRUCTION_MEMBERS);
    for (int i = 0; i < MAX_OPERANDS; i++) {
      (i < operands.size() ? operands.get(i).layout() : StridedLayout.SCALAR).writeTo(struct);
    }
    return struct.argument();
  }

  private static final class Assembler {
    private final List<Pointwise> operations;
    private final List<Instruction> code = new ArrayList<>();
    private final List<Operand> operands = new ArrayList<>();
    private final List<IrBuffer> registers = new ArrayList<>();
    private @Nullable IrBuffer accumulator;

    Assembler(List<Pointwise> operations, @Nullable IrBuffer given) {
      this.operations = operations;
      this.accumulator = given;
    }

    Optional<ElementwiseChain> assemble() {
      for (int i = 0; i < operations.size(); i++) {
        if (accumulator != null && isRead(accumulator, i + 1)) {
          save(accumulator, i);
        }
        Pointwise operation = operations.get(i);
        List<Operand> arguments = operation.operands();
        Operand first = arguments.get(0);
        Operand last = arguments.get(arguments.size() - 1);
        if (first.buffer() != accumulator && last.buffer() == accumulator) {
          emit(operation.opcode(), first, true);
        } else {
          if (first.buffer() != accumulator) {
            emit(Opcode.LOAD, first, false);
          }
          if (last.equals(first)) {
            code.add(new Instruction(operation.opcode(), ACCUMULATOR, false, 0));
          } else {
            emit(operation.opcode(), last, false);
          }
        }
        accumulator = operation.out();
      }
      return code.size() <= MAX_INSTRUCTIONS
              && operands.size() <= MAX_OPERANDS
              && registers.size() <= REGISTERS
          ? Optional.of(new ElementwiseChain(List.copyOf(code), List.copyOf(operands)))
          : Optional.empty();
    }

    private boolean isRead(IrBuffer buffer, int from) {
      return operations.stream().skip(from).anyMatch(each -> each.inputs().contains(buffer));
    }

    private void save(IrBuffer buffer, int next) {
      int free = 0;
      while (free < registers.size() && isRead(registers.get(free), next)) {
        free++;
      }
      if (free == registers.size()) {
        registers.add(buffer);
      } else {
        registers.set(free, buffer);
      }
      code.add(new Instruction(Opcode.SAVE, FIRST_REGISTER + free, false, 0));
    }

    private void emit(Opcode opcode, Operand operand, boolean swapped) {
      if (operand.isImmediate()) {
        code.add(new Instruction(opcode, IMMEDIATE, swapped, (float) operand.getDouble(0)));
      } else if (registers.contains(operand.buffer())) {
        int source = FIRST_REGISTER + registers.indexOf(operand.buffer());
        code.add(new Instruction(opcode, source, swapped, 0));
      } else {
        if (!operands.contains(operand)) {
          operands.add(operand);
        }
        code.add(new Instruction(opcode, operands.indexOf(operand), swapped, 0));
      }
    }
  }
}
