package dev.slipstream.gpu.runtime;

import static dev.slipstream.common.memory.MemoryBudget.Use.ONNX_RUNTIME;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** ONNX Runtime in the executor's budget, with a model that needs 1 MiB for each row. */
class SessionBudgetTest {
  private static final long MIB = 1 << 20;
  private static final int WIDTH = 1 << 18;

  @TempDir Path folder;
  private final List<String> fetched = new ArrayList<>();
  private Path file;

  @BeforeEach
  void writeModel() throws IOException {
    file =
        ModelText.write(
            folder,
            "in x FLOAT ?,1; s = ints 1,%d; a = ints 1; wide = Expand x s; y = ReduceSum wide a; out y FLOAT"
                .formatted(WIDTH));
  }

  private InferenceEngine task(TestExecutor executor, String model) {
    return executor.engines.forModel(
        model,
        () -> {
          fetched.add(model);
          return file;
        },
        List.of());
  }

  private static void score(InferenceEngine task, int rows) {
    Tensor input = Tensor.zeros(ElementType.FLOAT, Shape.of(rows, 1));
    input.bytes().putFloat(2);
    assertThat(task.submit(List.of(input), EngineMetrics.NONE).get().get(0).bytes().getFloat())
        .isEqualTo(2f * WIDTH);
  }

  private void score(TestExecutor executor, String model, int rows) {
    try (InferenceEngine task = task(executor, model)) {
      score(task, rows);
    }
  }

  @Test
  void countsWhatABatchTookAndOverdrawsADefaultBudget() {
    MemoryBudget budget = TestExecutor.budget(0, false);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.OFF)) {
      score(executor, "a", 20);
      assertThat(budget.usedBytes(ONNX_RUNTIME)).isBetween(20 * MIB, 22 * MIB);
    }
    assertThat(budget.usedBytes(ONNX_RUNTIME)).isZero();
  }

  @Test
  void batchesThatKeepGrowingDoNotPileUp() {
    MemoryBudget budget = MemoryBudget.unlimited();
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.OFF)) {
      IntStream.rangeClosed(10, 40).forEach(rows -> score(executor, "a", rows));
      assertThat(budget.usedBytes(ONNX_RUNTIME)).isBetween(40 * MIB, 4 * 40 * MIB);
    }
  }

  @Test
  void aBatchFarPastASetBudgetIsNeverAllocatedAndASmallerOneThenRuns() {
    MemoryBudget budget = TestExecutor.budget(32 * MIB, true);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.OFF)) {
      assertThatThrownBy(() -> score(executor, "a", 1 << 20))
          .isInstanceOf(MemoryBudget.ExceededException.class)
          .hasMessageContainingAll("ONNX Runtime", "needs 1048576 MiB", TestExecutor.REMEDY);
      assertThat(budget.usedBytes(ONNX_RUNTIME)).isZero();
      score(executor, "a", 20);
    }
  }

  @Test
  void evictsTheModelUnusedLongestAndNoneThatIsInUse() {
    MemoryBudget budget = TestExecutor.budget(50 * MIB, true);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.OFF)) {
      Stream.of("a", "b", "c").forEach(model -> score(executor, model, 20));
      fetched.clear();
      try (InferenceEngine b = task(executor, "b");
          InferenceEngine c = task(executor, "c")) {
        assertThatThrownBy(() -> score(executor, "a", 20))
            .hasMessageContaining(TestExecutor.REMEDY);
        score(b, 20);
        score(c, 20);
      }
      assertThat(fetched).containsOnly("a");
    }
    assertThat(budget.usedBytes(ONNX_RUNTIME)).isZero();
  }

  @Test
  void aSessionThatIsRefusedKeepsNoClaim() throws IOException {
    MemoryBudget budget = TestExecutor.budget(MIB, true);
    try (TestExecutor executor = TestExecutor.within(budget, GpuMode.OFF)) {
      file = ModelText.write(folder, "in x FLOAT ?,1; y = Frobnicate x; out y FLOAT");
      assertThatThrownBy(() -> score(executor, "unknown", 1)).hasMessageContaining("Frobnicate");
      file =
          ModelText.write(folder, "in x FLOAT ?,1; w = weights 1,2000; y = Mul x w; out y FLOAT");
      try (MemoryBudget.Claim arena = budget.claim(MemoryBudget.Use.ARENA, MIB, "the arena")) {
        assertThatThrownBy(() -> score(executor, "large", 1))
            .hasMessageContaining(TestExecutor.REMEDY);
      }
      assertThat(budget.freeBytes()).isEqualTo(MIB);
    }
  }
}
