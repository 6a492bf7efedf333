package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.OptionalTaskMemory;
import java.util.Collections;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.memory.MemoryConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class OptionalTaskMemoryTest {
  private static final long ALL = 1L << 40;

  private static final class Spilling extends OptionalTaskMemory implements AutoCloseable {
    Spilling(TaskContext task) {
      super(task);
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
      return release(getUsed());
    }

    @Override
    public void close() {
      release(getUsed());
    }
  }

  @Test
  void takesWhatAnotherTaskHasLeftAndDoesNotWaitForMore() {
    try (Spilling other = new Spilling(LocalSpark.newTask());
        Spilling ours = new Spilling(LocalSpark.newTask())) {
      other.acquireMemory(ALL);
      assertThat(ours.acquireIfFree(1000)).isZero();
      other.release(600);
      assertThat(ours.acquireIfFree(1000)).isEqualTo(600);
    }
  }

  @Test
  void makesNoOperatorSpillWhenTheTaskHasItsShare() {
    TaskContext task = LocalSpark.newTask();
    try (Spilling other = new Spilling(LocalSpark.newTask());
        Spilling operator = new Spilling(task);
        Spilling ours = new Spilling(task)) {
      other.acquireMemory(1);
      long share = operator.acquireMemory(ALL);
      assertThat(ours.acquireIfFree(1000)).isZero();
      assertThat(operator.getUsed()).isEqualTo(share);
    }
  }

  @Test
  void evictsNoCachedBlock() {
    var executor = LocalSpark.CONTEXT.env().memoryManager();
    // Past the half of the pool that execution memory may not take back.
    int blocks = (int) (executor.maxOnHeapStorageMemory() * 0.55) >> 24;
    JavaRDD<byte[]> cached =
        LocalSpark.CONTEXT
            .parallelize(Collections.nCopies(blocks, 0), blocks)
            .map(any -> new byte[1 << 24])
            .cache();
    try (Spilling ours = new Spilling(LocalSpark.newTask())) {
      cached.count();
      assertThat(ours.acquireIfFree(ALL)).isPositive();
      assertThat(executor.onHeapStorageMemoryUsed()).isGreaterThan((long) blocks << 24);
    } finally {
      cached.unpersist(true);
    }
  }
}
