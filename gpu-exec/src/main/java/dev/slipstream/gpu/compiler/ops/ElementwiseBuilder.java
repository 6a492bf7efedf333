package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.ConstantFolding;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Operation.Typed;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StridedView;
import dev.slipstream.model.tensor.ElementType;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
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
          case FLOAT -> opcode.takesFloats();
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
    boolean replacesNan =
        otherwise.type() == ElementType.FLOAT
            && condition.shape().equals(otherwise.shape())
            && isNanTest(condition.buffer(), otherwise.buffer());
    return replacesNan
        ? map(Opcode.REPLACE_NAN, ElementType.FLOAT, otherwise, chosen)
        : map(Opcode.WHERE, chosen.type(), condition, chosen, otherwise);
  }

  /** Whether the condition is {@code (x == x) == false}, as IsNaN is lowered. */
  private boolean isNanTest(IrBuffer condition, IrBuffer x) {
    return recorder.writer(condition) instanceof Typed not
        && not.opcode() == Opcode.EQUAL
        && not.operands().get(0).isWhole(x.count())
        && not.operands().get(1).isImmediate()
        && not.operands().get(1).getDouble(0) == 0
        && recorder.writer(not.operands().get(0).buffer()) instanceof Typed equal
        && equal.opcode() == Opcode.EQUAL
        && equal.operands().equals(List.of(Operand.whole(x), Operand.whole(x)));
  }

  /**
   * Along an axis on which every operand repeats, the result is computed once and broadcast. So a
   * mask of keys that an export has expanded to each query stays as small as it was.
   */
  private IrValue map(Opcode opcode, ElementType type, IrValue... values) {
    long[] dimensions =
        Stream.of(values).map(IrValue::dimensions).reduce(DimensionMath::broadcast).get();
    List<Operand> operands = Stream.of(values).map(value -> read(value, dimensions)).toList();
    List<StridedView> views =
        operands.stream().flatMap(operand -> view(operand, dimensions).stream()).toList();
    long[] distinct = dimensions.clone();
    for (int axis = 0; axis < distinct.length && views.size() == operands.size(); axis++) {
      int along = axis;
      distinct[axis] =
          views.stream().allMatch(view -> view.repeatsAlong(along)) ? 1 : distinct[axis];
    }
    if (Arrays.equals(distinct, dimensions)) {
      return compute(opcode, type, operands, dimensions);
    }
    List<Operand> parts = views.stream().map(view -> view.operand(distinct)).toList();
    return new DataMovementBuilder(recorder)
        .expand(compute(opcode, type, parts, distinct), dimensions);
  }

  private IrValue compute(
      Opcode opcode, ElementType type, List<Operand> operands, long[] dimensions) {
    int count = DimensionMath.count(dimensions);
    if (ConstantFolding.applies(count, operands.stream().map(Operand::buffer).toList())) {
      Optional<IrBuffer> folded = ConstantFolding.map(opcode, operands, type, count);
      if (folded.isPresent()) {
        return IrValue.of(folded.get(), dimensions);
      }
    }
    IrBuffer out = IrBuffer.onDevice(type, count);
    if (type == ElementType.FLOAT && opcode.chains()) {
      recorder.add(new Pointwise(opcode, operands, out));
      return IrValue.of(out, dimensions);
    }
    Optional<IrBuffer> errorFlag =
        Optional.of(recorder.errorFlag())
            .filter(any -> opcode == Opcode.DIV || opcode == Opcode.MOD);
    return IrValue.of(recorder.addOnce(new Typed(opcode, operands, errorFlag, out)), dimensions);
  }

  /** Reads the source of a broadcast, slice or transposition, so the copy may never be made. */
  private Operand read(IrValue value, long[] dimensions) {
    int count = DimensionMath.count(dimensions);
    Operand operand = value.broadcastTo(dimensions);
    if (isAllTrue(value.buffer())) {
      return new Operand(value.buffer(), StridedLayout.SCALAR);
    }
    Optional<Operand> source = recorder.source(value.buffer());
    if (source.isEmpty() || operand.isWhole(count)) {
      return source.orElse(operand);
    }
    return view(operand, dimensions)
        .flatMap(view -> view.through(source.get()))
        .map(view -> view.operand(dimensions))
        .orElse(operand);
  }

  private static boolean isAllTrue(IrBuffer buffer) {
    return buffer.isConstant()
        && buffer.type() == ElementType.BOOL
        && buffer.count() > 0
        && IntStream.range(0, buffer.count()).allMatch(i -> buffer.getLong(i) != 0);
  }

  private static Optional<StridedView> view(Operand operand, long[] dimensions) {
    return dimensions.length > StridedLayout.MAX_AXES || DimensionMath.count(dimensions) == 0
        ? Optional.empty()
        : StridedView.dense(operand.buffer(), dimensions).through(operand);
  }
}
