package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.LaunchGenerator;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StridedLayout.Axis;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Operations that pick elements of any type by their indexes. */
record GatherBuilder(OperationRecorder recorder) {
  /**
   * Result i is {@code source} at i, moved along the {@code axes} by the tuple that starts at
   * {@code indexes} at i. Places in the source and the result are counted in runs of {@code unit}
   * elements.
   *
   * @param wraps whether a negative index counts from the end
   */
  private record Picks(Operand source, Operand indexes, List<Axis> axes, boolean wraps, int unit) {}

  /** Picks along one axis. */
  IrValue gather(IrValue value, IrValue indexes, int axis, boolean wraps) {
    long[] from = value.dimensions();
    long[] dimensions =
        DimensionMath.splice(from, axis, axis + 1, indexes.requireIndexes().dimensions());
    int length = (int) from[axis];
    if (indexes.buffer().isConstant()) {
      Arrays.stream(indexes.longs()).forEach(index -> resolve(index, length, wraps));
      if (indexes.count() == 1) {
        return new DataMovementBuilder(recorder)
            .part(value, axis, resolve(indexes.longs()[0], length, wraps), 1)
            .reshape(dimensions);
      }
    }
    int row = DimensionMath.span(from, axis + 1, from.length);
    int perVector = LaunchGenerator.VECTOR_BYTES / value.buffer().type().bytes();
    int unit = row % perVector == 0 ? perVector : 1;
    int inner = row / unit;
    long[] sizes = {DimensionMath.span(from, 0, axis), indexes.count(), inner};
    return pick(
        value,
        dimensions,
        new Picks(
            at(value, sizes, (long) length * inner, 0, 1),
            at(indexes, sizes, 0, 1, 0),
            List.of(new Axis(length, inner)),
            wraps,
            unit));
  }

  /** Each index picks along the axis, from its own place in all others. */
  IrValue elements(IrValue value, IrValue indexes, int axis) {
    long[] from = value.dimensions();
    long[] dimensions = indexes.requireIndexes().dimensions();
    LoweringException.unless(
        dimensions.length == from.length
            && IntStream.range(0, from.length).allMatch(i -> i == axis || dimensions[i] <= from[i]),
        "indexes of " + indexes.shape() + " do not fit the shape " + value.shape());
    long[] strides = DimensionMath.strides(from);
    return pick(
        value,
        dimensions,
        new Picks(
            at(value, dimensions, DimensionMath.with(strides, axis, 0)),
            Operand.whole(indexes.buffer()),
            List.of(new Axis((int) from[axis], (int) strides[axis])),
            true,
            1));
  }

  /** The last axis of the indexes holds tuples, which pick along the axes after the batch's. */
  IrValue tuples(IrValue value, IrValue indexes, int batchRank, long[] dimensions) {
    long[] from = value.dimensions();
    long[] given = indexes.requireIndexes().dimensions();
    int length = (int) given[given.length - 1];
    LoweringException.unless(
        length <= StridedLayout.MAX_AXES && Arrays.equals(from, 0, batchRank, given, 0, batchRank),
        "indexes of " + indexes.shape() + " do not fit the shape " + value.shape());
    long[] strides = DimensionMath.strides(from);
    long[] sizes = {
      DimensionMath.span(from, 0, batchRank),
      DimensionMath.span(given, batchRank, given.length - 1),
      DimensionMath.span(from, batchRank + length, from.length)
    };
    return pick(
        value,
        dimensions,
        new Picks(
            at(value, sizes, DimensionMath.span(from, batchRank, from.length), 0, 1),
            at(indexes, sizes, sizes[1] * length, length, 0),
            IntStream.range(batchRank, batchRank + length)
                .mapToObj(axis -> new Axis((int) from[axis], (int) strides[axis]))
                .toList(),
            true,
            1));
  }

  private static Operand at(IrValue value, long[] sizes, long... strides) {
    return new Operand(value.buffer(), StridedLayout.of(0, sizes, strides));
  }

  private IrValue pick(IrValue value, long[] dimensions, Picks picks) {
    List<IrBuffer> inputs = List.of(value.buffer(), picks.indexes.buffer());
    IrBuffer out = DataMovementBuilder.result(value, dimensions, inputs);
    if (out.isConstant()) {
      fold(picks, out);
      return value.movedTo(out, dimensions);
    }
    StructWriter picked = new StructWriter().putInt(picks.axes.size()).putInt(picks.wraps ? 1 : 0);
    picks.axes.forEach(axis -> picked.putInt(axis.size()).putInt(axis.stride()));
    int count = out.count() / picks.unit;
    recorder.add(
        new Operation.KernelCall(
            "gather_elements",
            LaunchGenerator.blocksFor(count),
            LaunchGenerator.BLOCK_THREADS,
            List.of(out),
            List.of(inputs.get(0), inputs.get(1), recorder.errorFlag()),
            List.of(
                StructWriter.of(count),
                StructWriter.of(out.type().bytes() * picks.unit),
                StructWriter.of(inputs.get(1).type().bytes()),
                picked.skip(2 * (StridedLayout.MAX_AXES - picks.axes.size())).argument(),
                StructWriter.of(picks.indexes.layout()),
                StructWriter.of(picks.source.layout()))));
    return value.movedTo(out, dimensions);
  }

  private static void fold(Picks picks, IrBuffer out) {
    for (int i = 0; i < out.count(); i++) {
      int run = picks.source.layout().locate(i / picks.unit);
      int tuple = picks.indexes.layout().locate(i / picks.unit);
      for (Axis axis : picks.axes) {
        long index = picks.indexes.buffer().getLong(tuple++);
        run += resolve(index, axis.size(), picks.wraps) * axis.stride();
      }
      out.setLong(i, picks.source.buffer().getLong(run * picks.unit + i % picks.unit));
    }
  }

  private static int resolve(long index, int length, boolean wraps) {
    if (index < (wraps ? -length : 0) || index >= length) {
      throw new LoweringException("the index " + index + " is outside an axis of " + length);
    }
    return Math.floorMod(index, length);
  }
}
