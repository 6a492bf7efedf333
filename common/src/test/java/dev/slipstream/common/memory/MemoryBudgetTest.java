package dev.slipstream.common.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.memory.MemoryBudget.Use;
import org.junit.jupiter.api.Test;

class MemoryBudgetTest {
  private static final long MIB = 1 << 20;

  private static MemoryBudget tenMebibytes(boolean strict) {
    return new MemoryBudget(10 * MIB, strict, wanted -> "get " + wanted / MIB);
  }

  @Test
  void allUsesShareOneLimit() {
    MemoryBudget budget = tenMebibytes(true);
    MemoryBudget.Claim arena = budget.tryClaim(Use.ARENA, 6 * MIB);
    assertThat(budget.tryClaim(Use.RDMA, 4 * MIB)).isNotNull();
    assertThat(budget.tryClaim(Use.PINNED, 1)).isNull();
    arena.close();
    arena.close();
    assertThat(budget.freeBytes()).isEqualTo(6 * MIB);
  }

  @Test
  void aLimitThatTheUserSetIsNeverPassed() {
    MemoryBudget budget = tenMebibytes(true);
    budget.claim(Use.ARENA, 6 * MIB, "the arena");
    assertThatThrownBy(() -> budget.claim(Use.ONNX_RUNTIME, 5 * MIB, "the model"))
        .hasMessage(
            "the model needs 5 MiB, and of the budget of 10 MiB, 6 are in use"
                + " (arena 6, rdma 0, pinned 0, onnxRuntime 0): get 11");
    assertThat(budget.usedBytes(Use.ONNX_RUNTIME)).isZero();
  }

  @Test
  void anEstimateYieldsToWhatAQueryNeedsAndToNothingElse() {
    MemoryBudget budget = tenMebibytes(false);
    try (MemoryBudget.Claim model = budget.claim(Use.ONNX_RUNTIME, 11 * MIB, "the model")) {
      assertThat(budget.tryClaim(Use.ARENA, 1)).isNull();
    }
    assertThat(budget.tryClaim(Use.ARENA, 10 * MIB)).isNotNull();
  }
}
