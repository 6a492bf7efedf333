package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.IrBuffer;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Operand;
import dev.slipstream.gpu.compiler.ir.Operation.Chained;
import dev.slipstream.gpu.compiler.ir.Operation.Product;
import dev.slipstream.gpu.compiler.ir.Operation.Rows;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StridedLayout.Axis;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.plan.LaunchStep;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Launches of specialized.cu and pooling.cu, for the operations that fit them. Each method is empty
 * for one that does not, which a general kernel then takes.
 */
record SpecializedLaunches(LaunchGenerator generator) {
  private static final int FLOATS_PER_VECTOR = 4;

  /** The operands of {@code x + bias + residual}, of which the bias is floats. */
  private record Addends(Operand x, @Nullable Operand bias, @Nullable Operand residual) {
    List<@Nullable Operand> all() {
      return Arrays.asList(x, bias, residual);
    }
  }

  Optional<LaunchStep> add(Chained chained) {
    ChainReader chain = new ChainReader(chained.chain());
    Addends addends = addends(chain);
    String activation = chain.activation();
    if (addends == null || !chain.isDone()) {
      return Optional.empty();
    }
    int width = generator.perVector(addends.x.buffer());
    int rows = chained.out().count() / width;
    StructWriter terms = new StructWriter();
    if (chained.out().count() % width != 0 || !write(addends.all(), width, width, terms)) {
      return Optional.empty();
    }
    return Optional.of(
        start("add_" + activation + storage(addends, chained.out()), chained.out(), addends.all())
            .values(terms.argument(), StructWriter.of(rows))
            .on(LaunchGenerator.blocksFor(rows), LaunchGenerator.BLOCK_THREADS));
  }

  Optional<LaunchStep> normalize(Rows rows) {
    ChainReader before = new ChainReader(rows.before());
    Addends addends = addends(before);
    if (addends == null || !before.isDone()) {
      return Optional.empty();
    }
    return rows.kind() == NormalizationKind.LAYER_NORM
        ? layerNorm(rows, addends)
        : rows.kind() == NormalizationKind.SOFTMAX ? softmax(rows, addends) : Optional.empty();
  }

  private Optional<LaunchStep> layerNorm(Rows rows, Addends addends) {
    ChainReader after = new ChainReader(rows.after());
    Operand scale = after.take(Opcode.MUL);
    Operand shift = after.take(Opcode.ADD);
    String activation = after.activation();
    int width = rows.width();
    int perThread = generator.perVector(addends.x.buffer());
    StructWriter terms = new StructWriter();
    StructWriter norm =
        new StructWriter().putInt(width).putFloat(1f / width).putFloat(rows.epsilon());
    if (scale == null
        || isHalf(scale)
        || isHalf(shift)
        || !after.isDone()
        || !fitsBlock(width, perThread)
        || !write(addends.all(), width, perThread, terms)
        || !write(Arrays.asList(scale, shift), width, perThread, norm)) {
      return Optional.empty();
    }
    return Optional.of(
        start(
                "layer_norm_" + activation + storage(addends, rows.out()),
                rows.out(),
                Arrays.asList(addends.x, addends.bias, addends.residual, scale, shift))
            .values(terms.argument(), norm.argument())
            .on(rows.out().count() / width, LaunchGenerator.threadsForRow(width, perThread)));
  }

  private Optional<LaunchStep> softmax(Rows rows, Addends addends) {
    int width = rows.width();
    int perThread = width % FLOATS_PER_VECTOR == 0 ? FLOATS_PER_VECTOR : 1;
    StructWriter terms = new StructWriter();
    if (!new ChainReader(rows.after()).isDone()
        || isHalf(addends.x)
        || generator.arena().isHalf(rows.out())
        || !fitsBlock(width, perThread)
        || !write(addends.all(), width, perThread, terms)) {
      return Optional.empty();
    }
    return Optional.of(
        start("softmax_" + perThread, rows.out(), addends.all())
            .values(terms.argument(), StructWriter.of(width))
            .on(rows.out().count() / width, LaunchGenerator.threadsForRow(width, perThread)));
  }

  /** For a batch of products that each have one row, and a matrix of their own. */
  Optional<LaunchStep> pool(Product p) {
    long[] batches = {p.batches()};
    boolean fits =
        p.m() == 1
            && p.alpha() == 1
            && p.n() % FLOATS_PER_VECTOR == 0
            && p.a().kStride() == 1
            && p.b().kStride() == p.n()
            && p.b().lineStride() == 1
            && p.a().batch().equals(StridedLayout.of(0, batches, new long[] {p.k()}))
            && p.b()
                .batch()
                .equals(StridedLayout.of(0, batches, new long[] {(long) p.k() * p.n()}));
    if (!fits) {
      return Optional.empty();
    }
    int across = DimensionMath.ceilDiv(p.n(), FLOATS_PER_VECTOR * LaunchGenerator.WARP_LANES);
    return Optional.of(
        generator
            .kernel("pool_rows")
            .buffers(List.of(p.out(), p.a().buffer(), p.b().buffer()))
            .values(StructWriter.of(p.n()), StructWriter.of(p.k()))
            .on(p.batches() * across, LaunchGenerator.BLOCK_THREADS));
  }

  /** Only the first two may trade places, which leaves the sum as it is. */
  private @Nullable Addends addends(ChainReader chain) {
    Operand first = chain.take(Opcode.LOAD);
    Operand second = chain.take(Opcode.ADD);
    Operand third = chain.take(Opcode.ADD);
    if (first == null) {
      return null;
    }
    if (isHalf(first) && isHalf(second)) {
      return third == null ? new Addends(first, null, second) : null;
    }
    Addends addends =
        second != null && isHalf(second)
            ? new Addends(second, first, third)
            : new Addends(first, second, third);
    return third == null || isHalf(third) == isHalf(addends.x) ? addends : null;
  }

  /** Writes a Term for each, or says that one is not made of rows of whole vectors. */
  private static boolean write(
      List<@Nullable Operand> operands, int width, int perVector, StructWriter struct) {
    for (Operand operand : operands) {
      if (operand == null) {
        struct.skip(Axis.MEMBERS);
        continue;
      }
      Axis rows = rowsOf(operand.layout().axes(), width);
      if (rows == null || operand.layout().offset() != 0 || rows.stride() % perVector != 0) {
        return false;
      }
      rows.writeTo(struct);
    }
    return true;
  }

  private static @Nullable Axis rowsOf(List<Axis> axes, int width) {
    if (axes.size() == 1 && axes.get(0).stride() == 1 && axes.get(0).size() % width == 0) {
      return new Axis(axes.get(0).size() / width, width);
    }
    return axes.size() == 2 && axes.get(0).equals(new Axis(width, 1)) ? axes.get(1) : null;
  }

  private ArgumentList start(String kernel, IrBuffer out, List<@Nullable Operand> operands) {
    ArgumentList arguments = generator.kernel(kernel).buffers(List.of(out));
    for (Operand operand : operands) {
      arguments =
          operand == null ? arguments.unused(1) : arguments.buffers(List.of(operand.buffer()));
    }
    return arguments;
  }

  private static boolean fitsBlock(int width, int perThread) {
    return width % perThread == 0 && width / perThread <= LaunchGenerator.BLOCK_THREADS;
  }

  private String storage(Addends addends, IrBuffer out) {
    return (isHalf(addends.x) ? "f16" : "f32") + (generator.arena().isHalf(out) ? "_f16" : "_f32");
  }

  private boolean isHalf(@Nullable Operand operand) {
    return operand != null && generator.arena().isHalf(operand.buffer());
  }
}
