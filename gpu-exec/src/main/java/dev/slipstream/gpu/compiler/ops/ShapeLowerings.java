package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.model.analysis.AxisSlice;
import dev.slipstream.model.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/** ONNX's operators that make constants, work on shapes, or move elements. */
final class ShapeLowerings {
  /** A range is made at compile time, and kept as weights for each shape that is planned. */
  static final int MAX_RANGE = 1 << 20;

  private ShapeLowerings() {}

  static void addTo(LoweringTable table) {
    Stream.of("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
        .forEach(name -> table.add(name, c -> c.input(0)));
    Stream.of("Shape", "Size")
        .forEach(name -> table.add(name, c -> IrValue.ofLongs(c.shapes().integers())));
    table.addWithOutputs("Dropout", ShapeLowerings::dropout);
    table.add("ConstantOfShape", ShapeLowerings::constantOfShape);
    table.add("Range", ShapeLowerings::range);
    table.add("Transpose", ShapeLowerings::transpose);
    table.add("Expand", c -> c.movement().expand(c.input(0), c.dimensions()));
    table.add("Slice", ShapeLowerings::slice);
    table.addWithOutputs("Split", ShapeLowerings::split);
    table.add("Concat", c -> c.movement().concat(c.inputs(), c.axis()));
    table.add("Gather", c -> c.gathers().gather(c.input(0), c.input(1), c.axis(), true));
    table.add("GatherElements", c -> c.gathers().elements(c.input(0), c.input(1), c.axis()));
    table.add("GatherND", ShapeLowerings::gatherTuples);
  }

  private static List<IrValue> dropout(LoweringContext call) {
    IrValue input = call.input(0);
    // Before opset 12 the mask has no defined content outside training.
    return call.opset() < 12
        ? List.of(input)
        : List.of(
            input, call.movement().expand(IrValue.scalar(ElementType.BOOL, 1), input.dimensions()));
  }

  private static IrValue constantOfShape(LoweringContext call) {
    IrValue element =
        call.node().tensors("value").stream()
            .findFirst()
            .map(IrValue::of)
            .orElse(IrValue.scalar(0));
    return call.movement().expand(element.reshape(), call.dimensions());
  }

  private static IrValue range(LoweringContext call) {
    ElementType type = call.input(0).buffer().type();
    double start = call.input(0).number();
    double limit = call.input(1).number();
    double delta = call.input(2).number();
    long length = call.dimensions()[0];
    LoweringException.unless(
        length <= MAX_RANGE && Math.abs(start) + Math.abs(limit) < 0x1p53,
        "its bounds are too large, or it has over " + MAX_RANGE + " elements");
    IrBuffer out = IrBuffer.constant(type, (int) length);
    for (int i = 0; i < out.count(); i++) {
      // Each element is rounded before the next is added, as the specification has it.
      out.setDouble(i, i == 0 ? start : out.getDouble(i - 1) + delta);
    }
    return IrValue.of(out, out.count());
  }

  private static IrValue gatherTuples(LoweringContext call) {
    int batchRank = (int) call.node().integer("batch_dims", 0);
    return call.gathers().tuples(call.input(0), call.input(1), batchRank, call.dimensions());
  }

  private static IrValue transpose(LoweringContext call) {
    int[] order = call.shapes().axes().stream().mapToInt(Integer::intValue).toArray();
    return call.movement().transpose(call.input(0), order);
  }

  private static IrValue slice(LoweringContext call) {
    long[] strides = DimensionMath.strides(call.input(0).dimensions());
    long offset = 0;
    for (AxisSlice part : call.shapes().slices()) {
      offset += part.first() * strides[part.axis()];
      strides[part.axis()] *= part.step();
    }
    return call.movement().strided(call.input(0), offset, call.dimensions(), strides);
  }

  private static List<IrValue> split(LoweringContext call) {
    int axis = call.axis();
    long size = call.input(0).shape().get(axis);
    List<Long> lengths = call.shapes().outputs().stream().map(part -> part.get(axis)).toList();
    LoweringException.unless(
        Collections.min(lengths) >= 0 && lengths.stream().reduce(0L, Math::addExact) == size,
        "it cannot split " + size + " into " + lengths);
    List<IrValue> parts = new ArrayList<>();
    long start = 0;
    for (long length : lengths) {
      parts.add(call.movement().part(call.input(0), axis, start, length));
      start += length;
    }
    return parts;
  }
}
