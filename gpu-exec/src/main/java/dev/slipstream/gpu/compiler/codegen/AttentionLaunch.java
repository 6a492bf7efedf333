package dev.slipstream.gpu.compiler.codegen;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.Operation.Attention;
import dev.slipstream.gpu.compiler.ir.Operation.Factor;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.plan.LaunchStep;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Picks a kernel of attention.cu, and writes the struct of attention.cuh. */
final class AttentionLaunch {
  private static final int THREADS = 128;

  /** The kernels take heads of this depth, or twice or four times as deep. */
  private static final int SHALLOW_HEAD = 32;

  private AttentionLaunch() {}

  static LaunchStep of(Attention attention, LaunchGenerator generator) {
    int queries = (int) attention.shape().get(attention.shape().rank() - 2);
    int depth = (int) attention.shape().get(attention.shape().rank() - 1);
    List<Factor> masks = attention.masks();
    StructWriter struct =
        new StructWriter()
            .putInt(queries)
            .putInt(attention.keys())
            .putInt(depth)
            .putFloat(attention.scale())
            .putInt(masks.size() - 1)
            .putFloat(attention.undefined().ifAllMasked())
            .putFloat(attention.undefined().ifNan());
    List<Factor> parts = new ArrayList<>(List.of(attention.result()));
    parts.addAll(attention.terms());
    parts.addAll(List.of(masks.get(0), masks.get(masks.size() - 1)));
    for (Factor part : parts) {
      part.writeTo(struct)
          .putInt(generator.halfFlag(part.buffer()))
          .putInt(isAligned(part, depth, generator.perVector(part.buffer())) ? 1 : 0);
    }

    boolean half = generator.precision() == GpuPrecision.FP16;
    int padded = Math.max(SHALLOW_HEAD, Integer.highestOneBit(depth - 1) * 2);
    int threadsPerQuery = half ? 2 : padded / SHALLOW_HEAD;
    int heads = attention.out().count() / (queries * depth);
    return generator
        .kernel((half ? "half_attend_" : "attend_") + padded)
        .buffers(parts.stream().map(Factor::buffer).toList())
        .values(struct.argument())
        .on(heads * DimensionMath.ceilDiv(queries, THREADS / threadsPerQuery), THREADS);
  }

  private static boolean isAligned(Factor part, int depth, int perVector) {
    return part.kStride() == 1
        && IntStream.concat(
                IntStream.of(depth, part.lineStride(), part.batch().offset()),
                part.batch().axes().stream().mapToInt(StridedLayout.Axis::stride))
            .allMatch(elements -> elements % perVector == 0);
  }
}
