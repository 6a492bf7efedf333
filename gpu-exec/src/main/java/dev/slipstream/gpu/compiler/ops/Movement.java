package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.Launches;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Folding;
import dev.slipstream.gpu.compiler.ir.Layout;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Struct;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.compiler.passes.Attentions;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Operations that move elements of any type without looking at them. */
final class Movement {
  private final Recorder recorder;

  Movement(Recorder recorder) {
    this.recorder = recorder;
  }

  /** The elements from {@code offset} on, at these strides, which must stay within the value. */
  Value strided(Value value, long offset, long[] dimensions, long[] strides) {
    Shapes.count(dimensions);
    return copy(value, Layout.of(offset, dimensions, strides), dimensions);
  }

  Value expand(Value value, long[] dimensions) {
    Shapes.count(dimensions);
    return copy(value, value.broadcastTo(dimensions).layout(), dimensions);
  }

  Value transpose(Value value, int... order) {
    Optional<Value> stored = new Attentions(recorder).transposed(value, order);
    if (stored.isPresent()) {
      return stored.get();
    }
    long[] strides = Shapes.strides(value.dimensions());
    return strided(
        value,
        0,
        Arrays.stream(order).mapToLong(value.shape()::get).toArray(),
        Arrays.stream(order).mapToLong(axis -> strides[axis]).toArray());
  }

  /** A stretch of one axis. */
  Value part(Value value, int axis, long start, long length) {
    long[] strides = Shapes.strides(value.dimensions());
    return strided(
        value, start * strides[axis], Shapes.with(value.dimensions(), axis, length), strides);
  }

  Value concat(List<Value> parts, int axis) {
    Value first = parts.get(0);
    long[] dimensions = Shapes.with(first.dimensions(), axis, 0);
    for (Value part : parts) {
      Refusal.unless(
          part.type() == first.type() && part.labels().equals(first.labels()),
          "it does not join " + first.type() + " and " + part.type() + " on the GPU");
      Refusal.unless(
          part.rank() == first.rank()
              && Arrays.equals(Shapes.with(part.dimensions(), axis, dimensions[axis]), dimensions),
          "it cannot join the shapes " + first.shape() + " and " + part.shape());
      dimensions[axis] += part.shape().get(axis);
    }
    Buffer out = result(first, dimensions, parts.stream().map(Value::buffer).toList());
    long[] strides = Shapes.strides(dimensions);
    long offset = 0;
    for (Value part : parts) {
      Layout place = Layout.of(offset, part.dimensions(), strides);
      move(Operand.whole(part.buffer()), new Operand(out, place), part.count());
      offset += part.shape().get(axis) * strides[axis];
    }
    return first.movedTo(out, dimensions);
  }

  /** Picks along one axis. With {@code wraps}, a negative index counts from the end. */
  Value gather(Value value, Value indexes, int axis, boolean wraps) {
    long[] from = value.dimensions();
    long[] dimensions = Shapes.splice(from, axis, axis + 1, indexes.requireIndexes().dimensions());
    int length = (int) from[axis];
    int lowest = wraps ? -length : 0;
    if (indexes.buffer().isConstant()) {
      for (long index : indexes.longs()) {
        if (index < lowest || index >= length) {
          throw new Refusal("the index " + index + " is outside an axis of " + length);
        }
      }
      if (indexes.count() == 1) {
        return part(value, axis, Math.floorMod(indexes.longs()[0], length), 1).reshape(dimensions);
      }
    }
    Buffer out = result(value, dimensions, List.of(value.buffer(), indexes.buffer()));
    int inner = Shapes.span(from, axis + 1, from.length);
    long[] sizes = {Shapes.span(from, 0, axis), indexes.count(), inner};
    Layout pick = Layout.of(0, sizes, new long[] {0, 1, 0});
    Layout start = Layout.of(0, sizes, new long[] {(long) length * inner, 0, 1});
    if (out.isConstant()) {
      for (int i = 0; i < out.count(); i++) {
        int along = Math.floorMod(indexes.buffer().getLong(pick.locate(i)), length);
        out.setLong(i, value.buffer().getLong(start.locate(i) + along * inner));
      }
    } else {
      recorder.add(
          new Operation.Launch(
              "gather_elements",
              Launches.blocksFor(out.count()),
              Launches.BLOCK_THREADS,
              List.of(out),
              List.of(value.buffer(), indexes.buffer(), recorder.errorFlag()),
              List.of(
                  Struct.of(out.count()),
                  Struct.of(out.type().bytes()),
                  Struct.of(indexes.type().bytes()),
                  Struct.of(length),
                  Struct.of(lowest),
                  Struct.of(inner),
                  Struct.of(pick),
                  Struct.of(start))));
    }
    return value.movedTo(out, dimensions);
  }

  private Value copy(Value value, Layout layout, long[] dimensions) {
    Operand from = new Operand(value.buffer(), layout);
    if (from.isWhole(Shapes.count(dimensions))) {
      return value.reshape(dimensions);
    }
    Buffer out = result(value, dimensions, List.of(value.buffer()));
    move(from, Operand.whole(out), out.count());
    return value.movedTo(out, dimensions);
  }

  private void move(Operand from, Operand to, int count) {
    if (to.buffer().isConstant()) {
      Folding.copy(from, to, count);
    } else if (count > 0) {
      recorder.add(new Operation.Copy(from, to.layout(), count, to.buffer()));
    }
  }

  private static Buffer result(Value like, long[] dimensions, List<Buffer> inputs) {
    int count = Shapes.count(dimensions);
    return Folding.applies(count, inputs)
        ? Buffer.constant(like.buffer().type(), count)
        : Buffer.onDevice(like.buffer().type(), count);
  }
}
