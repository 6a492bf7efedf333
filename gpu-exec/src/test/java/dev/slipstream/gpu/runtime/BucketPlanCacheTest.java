package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.kernels.KernelProgramAdapter;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.BucketPlanCache;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Programs whose plans differ by more than their number of rows. */
@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
class BucketPlanCacheTest {
  private static final int MIB = 1 << 20;
  private static final List<ModelPort> ANY_WIDTH =
      List.of(new ModelPort("x", ElementType.FLOAT, Shape.of(Shape.ANY, Shape.ANY)));

  /** Doubles rows of any width, with weights of its own in each plan. */
  private record Fickle(int weightBytes, int mostRows) implements GpuProgram {
    @Override
    public byte[] image(int computeCapability) {
      return TestGpu.testKernels();
    }

    @Override
    public LaunchPlan plan(List<Shape> shapes) throws UnsupportedModelException {
      if (shapes.get(0).get(0) > mostRows) {
        throw new UnsupportedModelException("too many rows");
      }
      Affine affine = Affine.of(2, (int) shapes.get(0).get(1), weightBytes);
      return new KernelProgramAdapter(affine.program()).plan(shapes);
    }

    void run(TestExecutor executor, int rows, int width) {
      ModelSignature signature = new ModelSignature(ANY_WIDTH, ANY_WIDTH);
      try (InferenceEngine task =
          executor.engines.forProgram(this, signature, () -> this, List.of())) {
        Affine.by(2).submit(task, Affine.wholeNumbers(rows, width), executor.counts).check();
      }
    }
  }

  @Test
  void wideRowsGetFewerToABucket() throws UnsupportedModelException {
    BucketPlanCache buckets = new BucketPlanCache(() -> new Fickle(4, Integer.MAX_VALUE));
    assertThat(buckets.largest(List.of(Shape.of(1, 100))).rows())
        .isEqualTo(BucketPlanCache.MAX_ROWS);
    // A row takes 2 MiB, in and out.
    assertThat(buckets.largest(List.of(Shape.of(1, MIB / 4))).rows()).isEqualTo(128);
  }

  @Test
  void splitsAtTheLargestSizeThatCanBePlannedAndNeverLeavesALoneRow() {
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      new Fickle(4, 100).run(executor, 129, 2);
      assertThat(executor.count(EngineMetrics.Stat.BATCHES)).isEqualTo(3);
      assertThat(executor.count(EngineMetrics.Stat.PADDING_ROWS)).isEqualTo(1);
    }
  }

  @Test
  void aSlotKeepsTheGraphsUsedLast() {
    Fickle program = new Fickle(4, 1);
    int widths = SlotSize.MAX_GRAPHS + 1;
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      for (int width = widths; width >= 1; width--) {
        program.run(executor, 1, width);
      }
      program.run(executor, 1, widths - 1);
      assertThat(executor.count(EngineMetrics.Stat.CAPTURES)).isEqualTo(widths);
      program.run(executor, 1, widths);
      assertThat(executor.count(EngineMetrics.Stat.CAPTURES)).isEqualTo(widths + 1);
    }
  }

  @Test
  void theWeightsOfOtherBucketsMakeRoom() {
    Fickle program = new Fickle(MIB, 8);
    try (TestExecutor executor = TestExecutor.withMemory(MIB * 5 / 2)) {
      for (int rows : new int[] {1, 2, 4, 8, 1}) {
        program.run(executor, rows, 2);
      }
      assertThat(executor.count(EngineMetrics.Stat.BATCHES)).isEqualTo(5);
    }
  }
}
