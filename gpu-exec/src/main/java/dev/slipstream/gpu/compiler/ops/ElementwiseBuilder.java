package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.LaunchGenerator;
import dev.slipstream.gpu.compiler.ir.ConstantFolding;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Copy;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Element-wise operations on values, with broadcasting. */
record ElementwiseBuilder(OperationRecorder recorder) {

  /** Takes one value, or two of one type. */
  IrValue apply(Opcode opcode, IrValue... values) {
    ElementType type = values[0].type();
    for (IrValue value : values) {
      LoweringException.unless(value.type() == type, "it mixes " + type + " and " + value.type());
    }
    boolean supported =
        switch (type) {
          case FLOAT -> opcode.chains() || opcode.compares();
          case DOUBLE -> opcode.compares();
          case STRING -> false;
          default -> opcode.takesIntegers();
        };
    LoweringException.unless(supported, "it does not take " + type + " on the GPU");
    return map(opcode, opcode.compares() ? ElementType.BOOL : type, values);
  }

  IrValue apply(Opcode opcode, IrValue value, float number) {
    return apply(opcode, value, IrValue.scalar(number));
  }

  /** Leaves out the multiplication where the factor is 1. */
  IrValue scale(IrValue value, float factor) {
    return factor == 1 ? value : apply(Opcode.MUL, value, factor);
  }

  IrValue cast(IrValue value, ElementType type) {
    if (value.type() == type) {
      return value;
    }
    LoweringException.unless(
        value.type() != ElementType.STRING && type != ElementType.STRING,
        "it does not convert STRING on the GPU");
    return map(Opcode.CAST, type, value);
  }

  IrValue where(IrValue condition, IrValue chosen, IrValue otherwise) {
    LoweringException.unless(
        condition.type() == ElementType.BOOL, "its condition is " + condition.type());
    LoweringException.unless(
        chosen.type() == otherwise.type() && chosen.type() != ElementType.STRING,
        "it does not choose between " + chosen.type() + " and " + otherwise.type());
    return map(Opcode.WHERE, chosen.type(), condition, chosen, otherwise);
  }

  private IrValue map(Opcode opcode, ElementType type, IrValue... values) {
    long[] dimensions =
        Stream.of(values).map(IrValue::dimensions).reduce(DimensionMath::broadcast).get();
    int count = DimensionMath.count(dimensions);
    List<Operand> operands =
        Stream.of(values).map(value -> throughCopy(value.broadcastTo(dimensions), count)).toList();
    if (ConstantFolding.applies(count, operands.stream().map(Operand::buffer).toList())) {
      Optional<IrBuffer> folded = ConstantFolding.map(opcode, operands, type, count);
      if (folded.isPresent()) {
        return IrValue.of(folded.get(), dimensions);
      }
    }
    IrBuffer out = IrBuffer.onDevice(type, count);
    recorder.add(
        type == ElementType.FLOAT && opcode.chains()
            ? new Pointwise(opcode, operands, out)
            : typed(opcode, operands, out));
    return IrValue.of(out, dimensions);
  }

  /** Reads the source of a broadcast, slice or transposition, so the copy may never be made. */
  private Operand throughCopy(Operand operand, int count) {
    return operand.isWhole(count)
            && recorder.writer(operand.buffer()) instanceof Copy copy
            && copy.count() == count
        ? copy.from()
        : operand;
  }

  @SuppressWarnings("EnumOrdinal") // The kernel's enum has the same order.
  private Operation typed(Opcode opcode, List<Operand> operands, IrBuffer out) {
    List<IrBuffer> inputs = new ArrayList<>();
    List<KernelArgument.ByValue> values = new ArrayList<>();
    values.add(StructWriter.of(out.count()));
    values.add(StructWriter.of(opcode.ordinal()));
    values.add(describe(Operand.whole(out)));
    // The kernel always takes three operands and a flag; the first stands in for those not needed.
    for (int i = 0; i < 3; i++) {
      Operand operand = operands.get(i < operands.size() ? i : 0);
      inputs.add(operand.buffer());
      values.add(describe(operand));
    }
    boolean divides = opcode == Opcode.DIV || opcode == Opcode.MOD;
    inputs.add(divides ? recorder.errorFlag() : inputs.get(0));
    return new Operation.KernelCall(
        "map_typed",
        LaunchGenerator.blocksFor(out.count()),
        LaunchGenerator.BLOCK_THREADS,
        List.of(out),
        inputs,
        values);
  }

  private static KernelArgument.ByValue describe(Operand operand) {
    ElementType type = operand.buffer().type();
    return operand
        .layout()
        .writeTo(new StructWriter().putInt(OnnxDataTypes.code(type)).putInt(type.bytes()))
        .argument();
  }
}
