package dev.slipstream.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.shuffle.LocalSpark;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.junit.jupiter.api.Test;

class ReaderBudgetTest {
  private final ReaderBudget budget = new ReaderBudget(100);
  private final TaskContext task = LocalSpark.newTask();

  /** Opens readers of this size until one is refused, and counts the others. */
  private long admitted(TaskContext of, long bytes) {
    return LongStream.range(0, 1000).takeWhile(any -> budget.tryAcquire(of, bytes)).count();
  }

  @Test
  void eachTaskHasItsOwnAndAFinishedReaderMakesRoom() {
    assertThat(admitted(task, 10)).isEqualTo(10);
    assertThat(admitted(LocalSpark.newTask(), 10)).isEqualTo(10);
    budget.release(task, 10);
    assertThat(admitted(task, 10)).isEqualTo(1);
  }

  @Test
  void theSidesOfAFewJoinsMayPassTheLimit() {
    assertThat(admitted(task, 500)).isEqualTo(4);
  }
}
