package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.LaunchGenerator;
import dev.slipstream.gpu.compiler.ir.ConstantFolding;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.ElementwiseChain;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Operation.Reduce;
import dev.slipstream.gpu.compiler.ir.OperationRecorder;
import dev.slipstream.gpu.compiler.ir.ReductionKind;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.model.tensor.ElementType;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;

/** Operations that look along axes of floats: reductions, normalizations and selections. */
record ReductionBuilder(OperationRecorder recorder) {
  /** A selection takes one round for each element that it picks. */
  static final int MAX_K = 1024;

  /** The elements that a selection picked, and where along the axis they were. */
  record Top(IrValue values, IrValue indexes) {}

  /** The reduced axes stay, with size 1. */
  IrValue reduce(ReductionKind kind, IrValue value, BitSet axes) {
    long[] from = value.requireFloat().dimensions();
    long[] strides = DimensionMath.strides(from);
    long[] dimensions = from.clone();
    axes.stream().forEach(axis -> dimensions[axis] = 1);
    long[] reduced = DimensionMath.select(from, axes);
    StridedLayout start = StridedLayout.of(0, dimensions, strides);
    StridedLayout term = StridedLayout.of(0, reduced, DimensionMath.select(strides, axes));
    int length = DimensionMath.count(reduced);
    int count = DimensionMath.count(dimensions);
    IrBuffer in = value.buffer();
    if (!ConstantFolding.applies(count, List.of(in))) {
      IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, count);
      recorder.add(new Reduce(kind, in, start, term, length, out));
      return IrValue.of(out, dimensions);
    }
    IrBuffer out = IrBuffer.constant(ElementType.FLOAT, count);
    for (int i = 0; i < count; i++) {
      int first = start.locate(i);
      IntStream elements = IntStream.range(0, length).map(j -> first + term.locate(j));
      out.setDouble(i, ConstantFolding.reduce(kind, elements.mapToDouble(in::getDouble)));
    }
    return IrValue.of(out, dimensions);
  }

  /** Normalizes over all axes from {@code axis} on. */
  IrValue normalize(NormalizationKind kind, IrValue value, int axis, float epsilon) {
    long[] dimensions = value.requireFloat().dimensions();
    int width = DimensionMath.span(dimensions, axis, dimensions.length);
    return IrValue.of(rows(kind, value.buffer(), width, epsilon), dimensions);
  }

  IrValue runningSums(IrValue value, int axis, boolean exclusive, boolean reverse) {
    boolean real = value.buffer().isReal();
    long[] dimensions = (real ? value.requireFloat() : value.requireIndexes()).dimensions();
    int lines = DimensionMath.count(DimensionMath.with(dimensions, axis, 1));
    IrBuffer out = IrBuffer.onDevice(value.type(), value.count());
    List<KernelArgument.ByValue> values =
        IntStream.of(
                lines,
                (int) dimensions[axis],
                DimensionMath.span(dimensions, axis + 1, dimensions.length),
                real ? 0 : value.type().bytes(),
                exclusive ? 1 : 0,
                reverse ? 1 : 0)
            .mapToObj(StructWriter::of)
            .toList();
    recorder.add(
        new Operation.KernelCall(
            "running_sums",
            LaunchGenerator.blocksFor(lines),
            LaunchGenerator.BLOCK_THREADS,
            List.of(out),
            List.of(value.buffer()),
            values));
    return IrValue.of(out, dimensions);
  }

  /** The {@code k} largest or smallest along an axis, best first. */
  Top top(IrValue value, int axis, long k, boolean largest, boolean lastWins) {
    long[] from = value.requireFloat().dimensions();
    LoweringException.unless(
        k >= 0 && k <= from[axis], "it picks " + k + " of " + from[axis] + " elements");
    LoweringException.unless(
        k <= MAX_K, "it picks " + k + " elements, and the GPU at most " + MAX_K);
    long[] dimensions = DimensionMath.with(from, axis, k);
    IrBuffer values = IrBuffer.onDevice(ElementType.FLOAT, DimensionMath.count(dimensions));
    IrBuffer indexes = IrBuffer.onDevice(ElementType.INT64, values.count());
    recorder.add(
        new Operation.KernelCall(
            "select_top",
            DimensionMath.count(DimensionMath.with(from, axis, 1)),
            LaunchGenerator.threadsForRow((int) from[axis]),
            List.of(values, indexes),
            List.of(value.buffer()),
            List.of(
                StructWriter.of((int) from[axis]),
                StructWriter.of(DimensionMath.span(from, axis + 1, from.length)),
                StructWriter.of((int) k),
                StructWriter.ofFloat(largest ? 1 : -1),
                StructWriter.of(lastWins ? 1 : 0))));
    return new Top(IrValue.of(values, dimensions), IrValue.of(indexes, dimensions));
  }

  /**
   * If a quotient ends a layer norm as exporters spell it before opset 17, that norm as one
   * operation: {@code d / sqrt(mean(d * d) + epsilon)} with {@code d = x - mean(x)}.
   */
  IrValue asLayerNorm(IrValue quotient) {
    List<Operand> division = operands(Operand.whole(quotient.buffer()), Opcode.DIV);
    if (division.isEmpty()) {
      return quotient;
    }
    Operand centered = division.get(0);
    List<Operand> difference = operands(centered, Opcode.SUB);
    List<Operand> root = operands(division.get(1), Opcode.SQRT);
    List<Operand> sum = root.isEmpty() ? root : operands(root.get(0), Opcode.ADD);
    if (difference.isEmpty()
        || sum.isEmpty()
        || !(recorder.writer(difference.get(1).buffer()) instanceof Reduce mean)
        || !(recorder.writer(sum.get(0).buffer()) instanceof Reduce variance)) {
      return quotient;
    }
    int count = quotient.count();
    int rows = mean.out().count();
    StridedLayout perRow = StridedLayout.of(0, new long[] {rows, mean.length()}, new long[] {1, 0});
    boolean matches =
        isRowMean(mean, count, rows)
            && isRowMean(variance, count, rows)
            && difference.get(0).equals(Operand.whole(mean.in()))
            && difference.get(1).layout().equals(perRow)
            && centered.isWhole(count)
            && operands(Operand.whole(variance.in()), Opcode.MUL)
                .equals(List.of(centered, centered))
            && sum.get(0).isWhole(rows)
            && sum.get(1).isImmediate()
            && root.get(0).isWhole(rows)
            && division.get(1).layout().equals(perRow);
    if (!matches) {
      return quotient;
    }
    float epsilon = (float) sum.get(1).getDouble(0);
    return IrValue.of(
        rows(NormalizationKind.LAYER_NORM, mean.in(), mean.length(), epsilon),
        quotient.dimensions());
  }

  private IrBuffer rows(NormalizationKind kind, IrBuffer in, int width, float epsilon) {
    IrBuffer out = IrBuffer.onDevice(ElementType.FLOAT, in.count());
    recorder.add(
        new Operation.Rows(
            ElementwiseChain.loading(in), kind, width, epsilon, ElementwiseChain.EMPTY, out));
    return out;
  }

  private static boolean isRowMean(Reduce reduce, int count, int rows) {
    return reduce.kind() == ReductionKind.MEAN
        && reduce.in().count() == count
        && reduce.out().count() == rows
        && reduce.term().equals(StridedLayout.dense(reduce.length()));
  }

  /** The operands that made a result, or none if another opcode made it. */
  private List<Operand> operands(Operand result, Opcode opcode) {
    return recorder.writer(result.buffer()) instanceof Pointwise writer && writer.opcode() == opcode
        ? writer.operands()
        : List.of();
  }
}
