package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.model.analysis.AxisSlice;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** ONNX's operators that make constants, work on shapes, or move elements. */
final class ShapeOperators {
  /** A range is made at compile time, and kept as weights for each shape that is planned. */
  private static final int MAX_RANGE = 1 << 20;

  private ShapeOperators() {}

  static void addTo(Operators table) {
    Stream.of("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
        .forEach(name -> table.add(name, c -> c.input(0)));
    Stream.of("Shape", "Size")
        .forEach(name -> table.add(name, c -> Value.ofLongs(c.shapes().integers())));
    table.addWithOutputs("Dropout", ShapeOperators::dropout);
    table.add("ConstantOfShape", ShapeOperators::constantOfShape);
    table.add("Range", ShapeOperators::range);
    table.add("Transpose", ShapeOperators::transpose);
    table.add("Expand", c -> c.movement().expand(c.input(0), c.dimensions()));
    table.add("Slice", ShapeOperators::slice);
    table.addWithOutputs("Split", ShapeOperators::split);
    table.add("Concat", c -> c.movement().concat(c.inputs(), c.axis()));
    table.add("Gather", c -> c.movement().gather(c.input(0), c.input(1), c.axis(), true));
  }

  private static List<Value> dropout(NodeCall call) {
    Value input = call.input(0);
    // Before opset 12 the mask has no defined content outside training.
    return call.opset() < 12
        ? List.of(input)
        : List.of(
            input, call.movement().expand(Value.scalar(ElementType.BOOL, 1), input.dimensions()));
  }

  private static Value constantOfShape(NodeCall call) {
    Value element =
        call.node().tensors("value").stream().findFirst().map(Value::of).orElse(Value.scalar(0));
    return call.movement().expand(element.reshape(), call.dimensions());
  }

  private static Value range(NodeCall call) {
    ElementType type = call.input(0).buffer().type();
    double start = call.input(0).number();
    double limit = call.input(1).number();
    double delta = call.input(2).number();
    long length = call.dimensions()[0];
    Refusal.unless(
        length <= MAX_RANGE && Math.abs(start) + Math.abs(limit) < 0x1p53,
        "its bounds are too large, or it has over " + MAX_RANGE + " elements");
    Buffer out = Buffer.constant(type, (int) length);
    for (int i = 0; i < out.count(); i++) {
      // Each element is rounded before the next is added, as the specification has it.
      out.setDouble(i, i == 0 ? start : out.getDouble(i - 1) + delta);
    }
    return Value.of(out, out.count());
  }

  private static Value transpose(NodeCall call) {
    int[] order = call.shapes().axes().stream().mapToInt(Integer::intValue).toArray();
    return call.movement().transpose(call.input(0), order);
  }

  private static Value slice(NodeCall call) {
    long[] strides = Shapes.strides(call.input(0).dimensions());
    long offset = 0;
    for (AxisSlice part : call.shapes().slices()) {
      offset += part.first() * strides[part.axis()];
      strides[part.axis()] *= part.step();
    }
    return call.movement().strided(call.input(0), offset, call.dimensions(), strides);
  }

  private static List<Value> split(NodeCall call) {
    int axis = call.axis();
    List<Value> parts = new ArrayList<>();
    long start = 0;
    for (Shape part : call.shapes().outputs()) {
      parts.add(call.movement().part(call.input(0), axis, start, part.get(axis)));
      start += part.get(axis);
    }
    return parts;
  }
}
