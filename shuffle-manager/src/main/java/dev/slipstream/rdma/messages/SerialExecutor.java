package dev.slipstream.rdma.messages;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;

/**
 * Runs tasks one at a time and in order, on threads that it shares with other lanes. It gives up
 * its thread after each, so no peer starves another and a stalled one holds a single thread.
 */
public final class SerialExecutor {
  private final Executor threads;
  private final Deque<Runnable> tasks = new ArrayDeque<>();

  public SerialExecutor(Executor threads) {
    this.threads = threads;
  }

  /** Never waits. Once the threads are shut down, nothing more is run. */
  public synchronized void add(Runnable task) {
    tasks.add(task);
    if (tasks.size() == 1) {
      start(task);
    }
  }

  /** The tasks that wait or run. */
  public synchronized int size() {
    return tasks.size();
  }

  private synchronized void start(Runnable task) {
    try {
      threads.execute(
          () -> {
            try {
              task.run();
            } finally {
              advance();
            }
          });
    } catch (RejectedExecutionException e) {
      tasks.clear();
    }
  }

  private synchronized void advance() {
    tasks.remove();
    if (!tasks.isEmpty()) {
      start(tasks.element());
    }
  }
}
