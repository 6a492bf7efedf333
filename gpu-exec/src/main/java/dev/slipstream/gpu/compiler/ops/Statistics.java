package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.codegen.Launches;
import dev.slipstream.gpu.compiler.ir.Buffer;
import dev.slipstream.gpu.compiler.ir.Chain;
import dev.slipstream.gpu.compiler.ir.Folding;
import dev.slipstream.gpu.compiler.ir.Layout;
import dev.slipstream.gpu.compiler.ir.Normalization;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation;
import dev.slipstream.gpu.compiler.ir.Operation.Pointwise;
import dev.slipstream.gpu.compiler.ir.Operation.Reduce;
import dev.slipstream.gpu.compiler.ir.Recorder;
import dev.slipstream.gpu.compiler.ir.Reduction;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Shapes;
import dev.slipstream.gpu.compiler.ir.Struct;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.gpu.plan.Argument;
import dev.slipstream.model.tensor.ElementType;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;

/** Operations that look along axes of floats: reductions, normalizations and selections. */
final class Statistics {
  /** A selection takes one round for each element that it picks. */
  static final int MAX_K = 1024;

  /** The elements that a selection picked, and where along the axis they were. */
  record Top(Value values, Value indexes) {}

  private final Recorder recorder;

  Statistics(Recorder recorder) {
    this.recorder = recorder;
  }

  /** The reduced axes stay, with size 1. */
  Value reduce(Reduction kind, Value value, BitSet axes) {
    long[] from = value.requireFloat().dimensions();
    long[] strides = Shapes.strides(from);
    long[] dimensions = from.clone();
    axes.stream().forEach(axis -> dimensions[axis] = 1);
    long[] reduced = Shapes.select(from, axes);
    Layout start = Layout.of(0, dimensions, strides);
    Layout term = Layout.of(0, reduced, Shapes.select(strides, axes));
    int length = Shapes.count(reduced);
    int count = Shapes.count(dimensions);
    Buffer in = value.buffer();
    if (!Folding.applies(count, List.of(in))) {
      Buffer out = Buffer.onDevice(ElementType.FLOAT, count);
      recorder.add(new Reduce(kind, in, start, term, length, out));
      return Value.of(out, dimensions);
    }
    Buffer out = Buffer.constant(ElementType.FLOAT, count);
    for (int i = 0; i < count; i++) {
      int first = start.locate(i);
      IntStream elements = IntStream.range(0, length).map(j -> first + term.locate(j));
      out.setDouble(i, Folding.reduce(kind, elements.mapToDouble(in::getDouble)));
    }
    return Value.of(out, dimensions);
  }

  /** Normalizes over all axes from {@code axis} on. */
  Value normalize(Normalization kind, Value value, int axis, float epsilon) {
    long[] dimensions = value.requireFloat().dimensions();
    int width = Shapes.span(dimensions, axis, dimensions.length);
    return Value.of(rows(kind, value.buffer(), width, epsilon), dimensions);
  }

  Value runningSums(Value value, int axis, boolean exclusive, boolean reverse) {
    boolean real = value.buffer().isReal();
    long[] dimensions = (real ? value.requireFloat() : value.requireIndexes()).dimensions();
    int lines = Shapes.count(Shapes.with(dimensions, axis, 1));
    Buffer out = Buffer.onDevice(value.type(), value.count());
    List<Argument.Value> values =
        IntStream.of(
                lines,
                (int) dimensions[axis],
                Shapes.span(dimensions, axis + 1, dimensions.length),
                real ? 0 : value.type().bytes(),
                exclusive ? 1 : 0,
                reverse ? 1 : 0)
            .mapToObj(Struct::of)
            .toList();
    recorder.add(
        new Operation.Launch(
            "running_sums",
            Launches.blocksFor(lines),
            Launches.BLOCK_THREADS,
            List.of(out),
            List.of(value.buffer()),
            values));
    return Value.of(out, dimensions);
  }

  /** The {@code k} largest or smallest along an axis, best first. */
  Top top(Value value, int axis, long k, boolean largest, boolean lastWins) {
    long[] from = value.requireFloat().dimensions();
    Refusal.unless(k >= 0 && k <= from[axis], "it picks " + k + " of " + from[axis] + " elements");
    Refusal.unless(k <= MAX_K, "it picks " + k + " elements, and the GPU at most " + MAX_K);
    long[] dimensions = Shapes.with(from, axis, k);
    Buffer values = Buffer.onDevice(ElementType.FLOAT, Shapes.count(dimensions));
    Buffer indexes = Buffer.onDevice(ElementType.INT64, values.count());
    recorder.add(
        new Operation.Launch(
            "select_top",
            Shapes.count(Shapes.with(from, axis, 1)),
            Launches.threadsForRow((int) from[axis]),
            List.of(values, indexes),
            List.of(value.buffer()),
            List.of(
                Struct.of((int) from[axis]),
                Struct.of(Shapes.span(from, axis + 1, from.length)),
                Struct.of((int) k),
                Struct.ofFloat(largest ? 1 : -1),
                Struct.of(lastWins ? 1 : 0))));
    return new Top(Value.of(values, dimensions), Value.of(indexes, dimensions));
  }

  /**
   * If a quotient ends a layer norm as exporters spell it before opset 17, that norm as one
   * operation: {@code d / sqrt(mean(d * d) + epsilon)} with {@code d = x - mean(x)}.
   */
  Value asLayerNorm(Value quotient) {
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
    Layout perRow = Layout.of(0, new long[] {rows, mean.length()}, new long[] {1, 0});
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
    return Value.of(
        rows(Normalization.LAYER_NORM, mean.in(), mean.length(), epsilon), quotient.dimensions());
  }

  private Buffer rows(Normalization kind, Buffer in, int width, float epsilon) {
    Buffer out = Buffer.onDevice(ElementType.FLOAT, in.count());
    recorder.add(new Operation.Rows(Chain.loading(in), kind, width, epsilon, Chain.EMPTY, out));
    return out;
  }

  private static boolean isRowMean(Reduce reduce, int count, int rows) {
    return reduce.kind() == Reduction.MEAN
        && reduce.in().count() == count
        && reduce.out().count() == rows
        && reduce.term().equals(Layout.dense(reduce.length()));
  }

  /** The operands that made a result, or none if another opcode made it. */
  private List<Operand> operands(Operand result, Opcode opcode) {
    return recorder.writer(result.buffer()) instanceof Pointwise writer && writer.opcode() == opcode
        ? writer.operands()
        : List.of();
  }
}
