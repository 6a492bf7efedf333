package dev.slipstream.gpu.plan;

import dev.slipstream.gpu.onnx.Node;
import dev.slipstream.gpu.tensor.ElementType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.LongStream;

/** ONNX's operators that make constants, work on shapes, or move elements. */
final class ShapeOperators {
  /** A range is made at compile time, and kept as weights for each shape that is planned. */
  private static final int MAX_RANGE = 1 << 20;

  private ShapeOperators() {}

  static void addTo(Operators table) {
    table.add("Identity", c -> c.input(0));
    table.addWithOutputs("Dropout", ShapeOperators::dropout);
    table.add("Constant", ShapeOperators::constant);
    table.add("ConstantOfShape", ShapeOperators::constantOfShape);
    table.add("Range", ShapeOperators::range);
    table.add("Shape", ShapeOperators::shape);
    table.add("Size", c -> Value.ofLongs(c.input(0).count()).reshape());
    table.add("Reshape", ShapeOperators::reshape);
    table.add("Flatten", ShapeOperators::flatten);
    table.add("Squeeze", ShapeOperators::squeeze);
    table.add("Unsqueeze", ShapeOperators::unsqueeze);
    table.add("Transpose", ShapeOperators::transpose);
    table.add("Expand", ShapeOperators::expand);
    table.add("Slice", ShapeOperators::slice);
    table.addWithOutputs("Split", ShapeOperators::split);
    table.add("Concat", c -> c.movement().concat(c.inputs(), c.axis(0)));
    table.add("Gather", c -> c.movement().gather(c.input(0), c.input(1), c.axis(0), true));
  }

  private static List<Value> dropout(NodeCall call) {
    Refusal.unless(
        call.optional(2).map(mode -> mode.number() == 0).orElse(true), "it is in training mode");
    Value input = call.input(0);
    // Before opset 12 the mask has no defined content outside training.
    return call.opset() < 12
        ? List.of(input)
        : List.of(
            input, call.movement().expand(Value.scalar(ElementType.BOOL, 1), input.dimensions()));
  }

  private static Value constant(NodeCall call) {
    Node node = call.node();
    String kind = node.attributes().keySet().stream().findFirst().orElse("nothing");
    return switch (kind) {
      case "value", "sparse_value" -> Value.of(node.tensors(kind).get(0));
      case "value_float" -> Value.ofFloats(node.floats(kind)).reshape();
      case "value_floats" -> Value.ofFloats(node.floats(kind));
      case "value_int" -> Value.ofLongs(call.integers(kind)).reshape();
      case "value_ints" -> Value.ofLongs(call.integers(kind));
      case "value_string" -> Value.ofStrings(node.strings(kind)).reshape();
      case "value_strings" -> Value.ofStrings(node.strings(kind));
      default -> throw new Refusal("it holds " + kind);
    };
  }

  private static Value constantOfShape(NodeCall call) {
    Value element =
        call.node().tensors("value").stream().findFirst().map(Value::of).orElse(Value.scalar(0));
    return call.movement().expand(element.reshape(), call.input(0).longs());
  }

  private static Value range(NodeCall call) {
    ElementType type = call.input(0).buffer().type();
    double start = call.input(0).number();
    double limit = call.input(1).number();
    double delta = call.input(2).number();
    double length = Math.max(0, Math.ceil((limit - start) / delta));
    Refusal.unless(
        delta != 0 && length <= MAX_RANGE && Math.abs(start) + Math.abs(limit) < 0x1p53,
        "its bounds are too large, or it has over " + MAX_RANGE + " elements");
    Buffer out = Buffer.constant(type, (int) length);
    for (int i = 0; i < out.count(); i++) {
      // Each element is rounded before the next is added, as the specification has it.
      out.setDouble(i, i == 0 ? start : out.getDouble(i - 1) + delta);
    }
    return Value.of(out, out.count());
  }

  private static Value shape(NodeCall call) {
    long[] dimensions = call.input(0).dimensions();
    int rank = dimensions.length;
    int start = (int) clamp(call.node().integer("start", 0), rank, 0, rank);
    int end = (int) clamp(call.node().integer("end", rank), rank, start, rank);
    return Value.ofLongs(Arrays.copyOfRange(dimensions, start, end));
  }

  private static Value reshape(NodeCall call) {
    Value input = call.input(0);
    long[] dimensions = call.input(1).longs();
    int open = -1;
    for (int i = 0; i < dimensions.length; i++) {
      if (dimensions[i] == 0 && !call.flag("allowzero", false)) {
        dimensions[i] = input.shape().get(Shapes.axis(i, input.rank()));
      } else if (dimensions[i] == -1) {
        open = i;
      }
    }
    if (open >= 0) {
      dimensions[open] =
          input.count() / Math.max(1, Shapes.count(Shapes.with(dimensions, open, 1)));
    }
    return input.reshape(dimensions);
  }

  private static Value flatten(NodeCall call) {
    long[] dimensions = call.input(0).dimensions();
    int rank = dimensions.length;
    int axis = call.node().integer("axis", 1) == rank ? rank : call.axis(1);
    return call.input(0)
        .reshape(Shapes.span(dimensions, 0, axis), Shapes.span(dimensions, axis, rank));
  }

  private static Value squeeze(NodeCall call) {
    Value input = call.input(0);
    long[] axes = call.integers("axes", 1);
    return input.reshape(
        axes.length == 0
            ? Arrays.stream(input.dimensions()).filter(size -> size != 1).toArray()
            : Shapes.select(input.dimensions(), Shapes.axes(axes, input.rank()), false));
  }

  private static Value unsqueeze(NodeCall call) {
    long[] axes = call.integers("axes", 1);
    long[] dimensions = call.input(0).dimensions();
    BitSet added = Shapes.axes(axes, dimensions.length + axes.length);
    Refusal.unless(added.cardinality() == axes.length, "it names an axis twice");
    for (int axis : added.stream().toArray()) {
      dimensions = Shapes.splice(dimensions, axis, axis, 1);
    }
    return call.input(0).reshape(dimensions);
  }

  private static Value transpose(NodeCall call) {
    int rank = call.input(0).rank();
    long[] order =
        call.node().has("perm")
            ? call.integers("perm")
            : LongStream.range(0, rank).map(axis -> rank - 1 - axis).toArray();
    Refusal.unless(
        order.length == rank && Shapes.axes(order, rank).cardinality() == rank,
        Arrays.toString(order) + " is no order of " + rank + " axes");
    int[] axes = Arrays.stream(order).mapToInt(axis -> Shapes.axis(axis, rank)).toArray();
    return call.movement().transpose(call.input(0), axes);
  }

  private static Value expand(NodeCall call) {
    Value input = call.input(0);
    return call.movement()
        .expand(input, Shapes.broadcast(input.dimensions(), call.input(1).longs()));
  }

  private static Value slice(NodeCall call) {
    long[] starts = call.integers("starts", 1);
    long[] ends = call.integers("ends", 2);
    long[] axes = call.integers("axes", 3);
    long[] steps = call.integers("steps", 4);
    long[] dimensions = call.input(0).dimensions();
    long[] strides = Shapes.strides(dimensions);
    Refusal.unless(
        Shapes.axes(axes, dimensions.length).cardinality() == axes.length,
        "it names an axis twice");
    long offset = 0;
    for (int i = 0; i < starts.length; i++) {
      int axis = Shapes.axis(axes.length == 0 ? i : axes[i], dimensions.length);
      long size = dimensions[axis];
      long step = steps.length == 0 ? 1 : Math.max(-size - 1, Math.min(steps[i], size + 1));
      Refusal.unless(step != 0, "its step is 0");
      long highest = step > 0 ? size : size - 1;
      long start = clamp(starts[i], size, 0, highest);
      long end = clamp(ends[i], size, step > 0 ? 0 : -1, highest);
      dimensions[axis] = Math.max(0, -Math.floorDiv(start - end, step));
      offset += start * strides[axis];
      strides[axis] *= step;
    }
    return call.movement().strided(call.input(0), offset, dimensions, strides);
  }

  private static List<Value> split(NodeCall call) {
    int axis = call.axis(0);
    long size = call.input(0).shape().get(axis);
    long[] lengths = call.integers("split", 1);
    if (lengths.length == 0) {
      int parts = call.node().outputs().size();
      long each = Shapes.ceilDiv((int) size, parts);
      lengths = LongStream.range(0, parts).map(i -> Math.min(each, size - i * each)).toArray();
    }
    Refusal.unless(
        Arrays.stream(lengths).allMatch(length -> length >= 0 && length <= size)
            && Arrays.stream(lengths).sum() == size,
        "it cannot split " + size + " into " + Arrays.toString(lengths));
    List<Value> parts = new ArrayList<>();
    long start = 0;
    for (long length : lengths) {
      parts.add(call.movement().part(call.input(0), axis, start, length));
      start += length;
    }
    return parts;
  }

  /** A place along an axis, which may count from the end. */
  private static long clamp(long place, long size, long lowest, long highest) {
    return Math.min(highest, Math.max(lowest, place < 0 ? place + size : place));
  }
}
