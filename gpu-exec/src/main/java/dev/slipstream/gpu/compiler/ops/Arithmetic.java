package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.Launches;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Folding;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Copy;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Struct;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.model.onnx.DataTypes;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Element-wise operations on values, with broadcasting. */
final class Arithmetic {
  private final Recorder recorder;

  Arithmetic(Recorder recorder) {
    this.recorder = recorder;
  }

  /** Takes one value, or two of one type. */
  Value apply(Opcode opcode, Value... values) {
    ElementType type = values[0].type();
    for (Value value : values) {
      Refusal.unless(value.type() == type, "it mixes " + type + " and " + value.type());
    }
    boolean supported =
        switch (type) {
          case FLOAT -> opcode.chains() || opcode.compares();
          case DOUBLE -> opcode.compares();
          case STRING -> false;
          default -> opcode.takesIntegers();
        };
    Refusal.unless(supported, "it does not take " + type + " on the GPU");
    return map(opcode, opcode.compares() ? ElementType.BOOL : type, values);
  }

  Value apply(Opcode opcode, Value value, float number) {
    return apply(opcode, value, Value.scalar(number));
  }

  /** Leaves out the multiplication where the factor is 1. */
  Value scale(Value value, float factor) {
    return factor == 1 ? value : apply(Opcode.MUL, value, factor);
  }

  Value cast(Value value, ElementType type) {
    if (value.type() == type) {
      return value;
    }
    Refusal.unless(
        value.type() != ElementType.STRING && type != ElementType.STRING,
        "it does not convert STRING on the GPU");
    return map(Opcode.CAST, type, value);
  }

  Value where(Value condition, Value chosen, Value otherwise) {
    Refusal.unless(condition.type() == ElementType.BOOL, "its condition is " + condition.type());
    Refusal.unless(
        chosen.type() == otherwise.type() && chosen.type() != ElementType.STRING,
        "it does not choose between " + chosen.type() + " and " + otherwise.type());
    return map(Opcode.WHERE, chosen.type(), condition, chosen, otherwise);
  }

  private Value map(Opcode opcode, ElementType type, Value... values) {
    long[] dimensions = Stream.of(values).map(Value::dimensions).reduce(Shapes::broadcast).get();
    int count = Shapes.count(dimensions);
    List<Operand> operands =
        Stream.of(values).map(value -> throughCopy(value.broadcastTo(dimensions), count)).toList();
    if (Folding.applies(count, operands.stream().map(Operand::buffer).toList())) {
      Optional<Buffer> folded = Folding.map(opcode, operands, type, count);
      if (folded.isPresent()) {
        return Value.of(folded.get(), dimensions);
      }
    }
    Buffer out = Buffer.onDevice(type, count);
    recorder.add(
        type == ElementType.FLOAT && opcode.chains()
            ? new Pointwise(opcode, operands, out)
            : typed(opcode, operands, out));
    return Value.of(out, dimensions);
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
  private Operation typed(Opcode opcode, List<Operand> operands, Buffer out) {
    List<Buffer> inputs = new ArrayList<>();
    List<Argument.Value> values = new ArrayList<>();
    values.add(Struct.of(out.count()));
    values.add(Struct.of(opcode.ordinal()));
    values.add(describe(Operand.whole(out)));
    // The kernel always takes three operands and a flag; the first stands in for those not needed.
    for (int i = 0; i < 3; i++) {
      Operand operand = operands.get(i < operands.size() ? i : 0);
      inputs.add(operand.buffer());
      values.add(describe(operand));
    }
    boolean divides = opcode == Opcode.DIV || opcode == Opcode.MOD;
    inputs.add(divides ? recorder.errorFlag() : inputs.get(0));
    return new Operation.Launch(
        "map_typed",
        Launches.blocksFor(out.count()),
        Launches.BLOCK_THREADS,
        List.of(out),
        inputs,
        values);
  }

  private static Argument.Value describe(Operand operand) {
    ElementType type = operand.buffer().type();
    return operand
        .layout()
        .writeTo(new Struct().putInt(DataTypes.code(type)).putInt(type.bytes()))
        .argument();
  }
}
