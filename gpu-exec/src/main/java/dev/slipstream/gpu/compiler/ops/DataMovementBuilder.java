package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.ConstantFolding;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.passes.AttentionFusion;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Operations that move elements of any type without looking at them. */
record DataMovementBuilder(OperationRecorder recorder) {

  /** The elements from {@code offset} on, at these strides, which must stay within the value. */
  IrValue strided(IrValue value, long offset, long[] dimensions, long[] strides) {
    DimensionMath.count(dimensions);
    return copy(value, StridedLayout.of(offset, dimensions, strides), dimensions);
  }

  IrValue expand(IrValue value, long[] dimensions) {
    DimensionMath.count(dimensions);
    return copy(value, value.broadcastTo(dimensions).layout(), dimensions);
  }

  IrValue transpose(IrValue value, int... order) {
    Optional<IrValue> stored = new AttentionFusion(recorder).transposed(value, order);
    if (stored.isPresent()) {
      return stored.get();
    }
    long[] strides = DimensionMath.strides(value.dimensions());
    return strided(
        value,
        0,
        Arrays.stream(order).mapToLong(value.shape()::get).toArray(),
        Arrays.stream(order).mapToLong(axis -> strides[axis]).toArray());
  }

  /** A stretch of one axis. */
  IrValue part(IrValue value, int axis, long start, long length) {
    long[] strides = DimensionMath.strides(value.dimensions());
    return strided(
        value,
        start * strides[axis],
        DimensionMath.with(value.dimensions(), axis, length),
        strides);
  }

  IrValue concat(List<IrValue> parts, int axis) {
    IrValue first = parts.get(0);
    long[] dimensions = DimensionMath.with(first.dimensions(), axis, 0);
    for (IrValue part : parts) {
      LoweringException.unless(
          part.type() == first.type() && part.labels().equals(first.labels()),
          "it does not join " + first.type() + " and " + part.type() + " on the GPU");
      LoweringException.unless(
          part.rank() == first.rank()
              && Arrays.equals(
                  DimensionMath.with(part.dimensions(), axis, dimensions[axis]), dimensions),
          "it cannot join the shapes " + first.shape() + " and " + part.shape());
      dimensions[axis] += part.shape().get(axis);
    }
    IrBuffer out = result(first, dimensions, parts.stream().map(IrValue::buffer).toList());
    long[] strides = DimensionMath.strides(dimensions);
    long offset = 0;
    for (IrValue part : parts) {
      StridedLayout place = StridedLayout.of(offset, part.dimensions(), strides);
      Operand whole = recorder.source(part.buffer()).orElse(Operand.whole(part.buffer()));
      move(whole, new Operand(out, place), part.count());
      offset += part.shape().get(axis) * strides[axis];
    }
    return first.movedTo(out, dimensions);
  }

  private IrValue copy(IrValue value, StridedLayout layout, long[] dimensions) {
    Operand from = new Operand(value.buffer(), layout);
    if (from.isWhole(DimensionMath.count(dimensions))) {
      return value.reshape(dimensions);
    }
    IrBuffer out = result(value, dimensions, List.of(value.buffer()));
    move(from, Operand.whole(out), out.count());
    return value.movedTo(out, dimensions);
  }

  private void move(Operand from, Operand to, int count) {
    if (to.buffer().isConstant()) {
      ConstantFolding.copy(from, to, count);
    } else if (count > 0) {
      recorder.add(new Operation.Copy(from, to.layout(), count, to.buffer()));
    }
  }

  static IrBuffer result(IrValue like, long[] dimensions, List<IrBuffer> inputs) {
    int count = DimensionMath.count(dimensions);
    return ConstantFolding.applies(count, inputs)
        ? IrBuffer.constant(like.buffer().type(), count)
        : IrBuffer.onDevice(like.buffer().type(), count);
  }
}
