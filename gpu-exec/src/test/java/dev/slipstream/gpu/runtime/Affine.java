package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.kernels.Count;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.kernels.Launch;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/** A kernel program that computes {@code x * factor + 1}, with as many bytes as a test wants. */
record Affine(float factor, int width, KernelProgram program) {
  /** No two batches have the same numbers, so a stale answer is a wrong one. */
  private static final AtomicLong SEEDS = new AtomicLong();

  /** A batch under way, and what it must give. */
  record Submitted(Affine affine, Tensor input, InferenceEngine.Pending pending) {
    Tensor check() {
      Tensor output = pending.get().get(0);
      float[] expected = floats(input);
      for (int i = 0; i < expected.length; i++) {
        expected[i] = expected[i] * affine.factor + 1;
      }
      assertThat(output.shape()).isEqualTo(input.shape());
      assertThat(Arrays.mismatch(floats(output), expected)).as("first wrong element").isEqualTo(-1);
      return output;
    }
  }

  static Affine by(float factor) {
    return of(factor, 3, Float.BYTES);
  }

  static Affine of(float factor, int width, int weightBytes) {
    float[] weights = new float[weightBytes / Float.BYTES];
    weights[0] = factor;
    Count elements = Count.perRow(width);
    return new Affine(
        factor,
        width,
        builder()
            .input("x", KernelProgram.Type.FLOAT, width)
            .output("y", KernelProgram.Type.FLOAT, width)
            .constant("factor", weights)
            .launch(
                Launch.of("executor_affine")
                    .grid(elements.dividedBy(64))
                    .block(64)
                    .buffer("x")
                    .buffer("factor")
                    .buffer("y")
                    .count(elements))
            .build());
  }

  static KernelProgram.Builder builder() {
    return KernelProgram.fromPtx(new String(TestGpu.testKernels(), StandardCharsets.UTF_8));
  }

  Submitted submit(InferenceEngine task, int rows, EngineMetrics metrics) {
    return submit(task, wholeNumbers(rows, width), metrics);
  }

  Submitted submit(InferenceEngine task, Tensor input, EngineMetrics metrics) {
    return new Submitted(this, input, task.submit(List.of(input), metrics));
  }

  /** Small enough that the arithmetic on them is exact. */
  static Tensor wholeNumbers(int rows, int width) {
    SplittableRandom random = new SplittableRandom(SEEDS.incrementAndGet());
    Tensor tensor = Tensor.zeros(ElementType.FLOAT, Shape.of(rows, width));
    for (ByteBuffer bytes = tensor.bytes(); bytes.hasRemaining(); ) {
      bytes.putFloat(random.nextInt(-1000, 1000));
    }
    return tensor;
  }

  static float[] floats(Tensor tensor) {
    float[] values = new float[Math.toIntExact(tensor.shape().elements())];
    tensor.bytes().asFloatBuffer().get(values);
    return values;
  }
}
