package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import org.apache.spark.TaskContext;
import org.junit.jupiter.api.Test;

class ReaderBudgetTest {
  private final ReaderBudget budget = new ReaderBudget(100);
  private final TaskContext task = LocalSpark.newTask();

  @Test
  void eachTaskHasItsOwnAndAFinishedReaderMakesRoom() {
    assertThat(budget.tryAcquire(task, 50)).isTrue();
    assertThat(budget.tryAcquire(task, 50)).isTrue();
    assertThat(budget.tryAcquire(task, 50)).isFalse();
    assertThat(budget.tryAcquire(LocalSpark.newTask(), 50)).isTrue();
    budget.release(task, 50);
    assertThat(budget.tryAcquire(task, 50)).isTrue();
  }

  @Test
  void oneReaderAtATimeMayPassTheLimit() {
    assertThat(budget.tryAcquire(task, 500)).isTrue();
    budget.release(task, 500);
    assertThat(budget.tryAcquire(task, 500)).isTrue();
    assertThat(budget.tryAcquire(task, 1)).isFalse();
  }
}
