package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.kernels.KernelPlanner;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.plan.Program;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.bucket.Buckets;
import dev.slipstream.gpu.runtime.bucket.Room;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.engine.Tally;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Signature;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Programs whose plans differ by more than their number of rows. */
@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
class BucketsTest {
  private static final int MIB = 1 << 20;
  private static final List<Port> ANY_WIDTH =
      List.of(new Port("x", ElementType.FLOAT, Shape.of(Shape.ANY, Shape.ANY)));

  /** Doubles rows of any width, with weights of its own in each plan. */
  private record Fickle(int weightBytes, int mostRows) implements Program {
    @Override
    public byte[] image(int computeCapability) {
      return TestGpu.testKernels();
    }

    @Override
    public Plan plan(List<Shape> shapes) throws UnsupportedModelException {
      if (shapes.get(0).get(0) > mostRows) {
        throw new UnsupportedModelException("too many rows");
      }
      Affine affine = Affine.of(2, (int) shapes.get(0).get(1), weightBytes);
      return new KernelPlanner(affine.program()).plan(shapes);
    }

    void run(TestExecutor executor, int rows, int width) {
      Signature signature = new Signature(ANY_WIDTH, ANY_WIDTH);
      try (Engine task = executor.engines.forProgram(this, signature, () -> this, List.of())) {
        Affine.by(2).submit(task, Affine.wholeNumbers(rows, width), executor.counts).check();
      }
    }
  }

  @Test
  void wideRowsGetFewerToABucket() throws UnsupportedModelException {
    Buckets buckets = new Buckets(() -> new Fickle(4, Integer.MAX_VALUE));
    assertThat(buckets.largest(List.of(Shape.of(1, 100))).rows()).isEqualTo(Buckets.MAX_ROWS);
    // A row takes 2 MiB, in and out.
    assertThat(buckets.largest(List.of(Shape.of(1, MIB / 4))).rows()).isEqualTo(128);
  }

  @Test
  void splitsAtTheLargestSizeThatCanBePlannedAndNeverLeavesALoneRow() {
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      new Fickle(4, 100).run(executor, 129, 2);
      assertThat(executor.count(Tally.Stat.BATCHES)).isEqualTo(3);
      assertThat(executor.count(Tally.Stat.PADDING_ROWS)).isEqualTo(1);
    }
  }

  @Test
  void aSlotKeepsTheGraphsUsedLast() {
    Fickle program = new Fickle(4, 1);
    int widths = Room.MAX_GRAPHS + 1;
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      for (int width = widths; width >= 1; width--) {
        program.run(executor, 1, width);
      }
      program.run(executor, 1, widths - 1);
      assertThat(executor.count(Tally.Stat.CAPTURES)).isEqualTo(widths);
      program.run(executor, 1, widths);
      assertThat(executor.count(Tally.Stat.CAPTURES)).isEqualTo(widths + 1);
    }
  }

  @Test
  void theWeightsOfOtherBucketsMakeRoom() {
    Fickle program = new Fickle(MIB, 8);
    try (TestExecutor executor = TestExecutor.withMemory(MIB * 5 / 2)) {
      for (int rows : new int[] {1, 2, 4, 8, 1}) {
        program.run(executor, rows, 2);
      }
      assertThat(executor.count(Tally.Stat.BATCHES)).isEqualTo(5);
    }
  }
}
