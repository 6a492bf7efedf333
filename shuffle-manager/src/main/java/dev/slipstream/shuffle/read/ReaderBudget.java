package dev.slipstream.shuffle.read;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Bounds the heap that each task's readers hold in buffers. A task may open thousands, as after a
 * {@code coalesce}, and need not read any to its end. Any thread may use this.
 */
public final class ReaderBudget {
  /** Enough for the sides of a few joins, for each of which stock Spark would buffer more. */
  private static final int ALWAYS_ADMITTED = 4;

  private final long taskLimitBytes;
  private final Map<TaskContext, AtomicLong> heldBytes = new ConcurrentHashMap<>();

  public ReaderBudget(long taskLimitBytes) {
    this.taskLimitBytes = taskLimitBytes;
  }

  /** Always succeeds for a task's first few readers, if they are alike. */
  boolean tryAcquire(TaskContext task, long bytes) {
    AtomicLong held = heldBytes.putIfAbsent(task, new AtomicLong(bytes));
    if (held == null) {
      task.addTaskCompletionListener((TaskCompletionListener) heldBytes::remove);
      return true;
    }
    return fits(held.getAndUpdate(before -> fits(before, bytes) ? before + bytes : before), bytes);
  }

  private boolean fits(long held, long more) {
    return held + more <= Math.max(taskLimitBytes, ALWAYS_ADMITTED * more);
  }

  void release(TaskContext task, long bytes) {
    AtomicLong held = heldBytes.get(task);
    if (held != null) {
      held.addAndGet(-bytes);
    }
  }
}
