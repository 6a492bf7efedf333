package dev.slipstream.common.compat;

import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.memory.MemoryMode;

/**
 * Execution memory on the heap that only makes a task faster. Stock Spark would not have asked for
 * it, so getting it never waits for another task, evicts a cached block or makes an operator spill.
 */
public abstract class OptionalTaskMemory extends MemoryConsumer {
  private final MemoryManager executor = SparkEnv.get().memoryManager();
  private final long taskAttemptId;

  protected OptionalTaskMemory(TaskContext task) {
    super(task.taskMemoryManager(), MemoryMode.ON_HEAP);
    taskAttemptId = task.taskAttemptId();
  }

  /** Takes as much of the bytes as is unused and within the task's share, and returns how much. */
  public final long acquireIfFree(long bytes) {
    // In Spark's own order. With both locks, what is free stays so.
    synchronized (taskMemoryManager) {
      synchronized (executor) {
        long free = executor.maxOnHeapStorageMemory() - executor.onHeapStorageMemoryUsed();
        if (Math.min(bytes, free) <= 0) {
          return 0;
        }
        // Only the pool knows the share, and the task's manager would spill to get past it.
        long granted =
            executor.acquireExecutionMemory(Math.min(bytes, free), taskAttemptId, getMode());
        executor.releaseExecutionMemory(granted, taskAttemptId, getMode());
        return granted == 0 ? 0 : acquireMemory(granted);
      }
    }
  }

  /** Gives so many bytes back, which may be none, and returns that number. */
  public final long release(long bytes) {
    if (bytes > 0) {
      freeMemory(bytes);
    }
    return bytes;
  }
}
