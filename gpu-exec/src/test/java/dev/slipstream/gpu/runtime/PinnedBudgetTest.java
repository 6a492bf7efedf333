package dev.slipstream.gpu.runtime;

import static dev.slipstream.common.memory.MemoryBudget.Use.PINNED;
import static dev.slipstream.model.engine.EngineMetrics.Stat.BATCHES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.CAPTURES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Pinned buffers in the executor's budget. 256 rows of these programs need a little over 1 MiB. */
@ExtendWith(TestGpu.class)
class PinnedBudgetTest {
  private static final long MIB = 1 << 20;

  private final Affine a = Affine.of(2, 512, 4);
  private final Affine b = Affine.of(3, 512, 4);

  @Test
  void countsEveryPinnedByteUntilItIsFreed() {
    MemoryBudget budget = MemoryBudget.unlimited();
    long before = TestGpu.count("pinned bytes");
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.AUTO)) {
      executor.run(a, 8);
      executor.run(b, 8);
      assertThat(budget.usedBytes(PINNED))
          .isPositive()
          .isEqualTo(TestGpu.count("pinned bytes") - before);
    }
    assertThat(budget.usedBytes(PINNED)).isZero();
  }

  @Test
  void aDefaultBudgetEvictsWhatIsUnusedAndIsThenOverdrawnButNotForASpare() {
    MemoryBudget budget = TestExecutor.budget(0, false);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.AUTO)) {
      executor.run(Affine.of(4, 512, 4), 256);
      runInTurns(executor);
      assertThat(executor.count(CAPTURES)).isEqualTo(3);
      assertThat(budget.usedBytes(PINNED)).isBetween(2 * MIB, 2 * MIB + 1024);
    }
  }

  @Test
  void aSetBudgetTakesARunningTasksSlotRatherThanFail() {
    MemoryBudget budget = TestExecutor.budget(MIB * 3 / 2, true);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.AUTO)) {
      runInTurns(executor);
      assertThat(executor.count(BATCHES)).as("none was split").isEqualTo(3);
      assertThat(budget.usedBytes(PINNED)).isBetween(MIB, MIB + 1024);
      assertThat(executor.count(CAPTURES)).isEqualTo(3);
    }
  }

  private void runInTurns(TestExecutor executor) {
    try (InferenceEngine first = executor.task(a);
        InferenceEngine second = executor.task(b)) {
      List.of(
              a.submit(first, 256, executor.counts),
              b.submit(second, 256, executor.counts),
              a.submit(first, 256, executor.counts))
          .forEach(Affine.Submitted::check);
    }
  }

  @Test
  void aSetBudgetShrinksBatchesAndThenNamesItself() {
    try (TestExecutor executor =
        TestExecutor.within(TestExecutor.budget(MIB, true), GpuMode.AUTO)) {
      executor.run(a, 256);
      assertThat(executor.count(BATCHES)).isEqualTo(2);
    }
    try (TestExecutor executor =
        TestExecutor.within(TestExecutor.budget(1024, true), GpuMode.AUTO)) {
      assertThatThrownBy(() -> executor.run(a, 256))
          .hasMessageContainingAll("pinned buffer", TestExecutor.REMEDY);
    }
  }

  @Test
  void aModelWithNoRoomForAPinnedBufferRunsInItsSession() {
    MemoryBudget budget = TestExecutor.budget(8 * MIB, true);
    Path file = Path.of("src/test/resources/models/pca/model.onnx");
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.AUTO);
        InferenceEngine noGpu = executor.engines.forModel("pca", () -> file, List.of("9"));
        InferenceEngine task = executor.engines.forModel("pca", () -> file, List.of())) {
      var inputs = List.of(Affine.wholeNumbers(8, 6));
      var expected = noGpu.submit(inputs, EngineMetrics.NONE).get().get(0).bytes();
      try (var rest = budget.claim(MemoryBudget.Use.ARENA, budget.freeBytes(), "the arena")) {
        assertThat(task.submit(inputs, executor.counts).get().get(0).bytes()).isEqualTo(expected);
      }
      assertThat(executor.counts.cpuRows())
          .isEqualTo(Map.of(EngineMetrics.CpuReason.OUT_OF_GPU_MEMORY, 8L));
    }
  }
}
