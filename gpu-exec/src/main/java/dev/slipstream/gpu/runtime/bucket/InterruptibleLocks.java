package dev.slipstream.gpu.runtime.bucket;

import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.Lock;

/** Spark kills a task by interrupting it, which here becomes a {@link CancellationException}. */
public final class InterruptibleLocks {
  private InterruptibleLocks() {}

  public static void acquire(Lock lock) {
    try {
      lock.lockInterruptibly();
    } catch (InterruptedException e) {
      throw cancelled();
    }
  }

  public static void checkInterrupt() {
    if (Thread.currentThread().isInterrupted()) {
      throw cancelled();
    }
  }

  /** Leaves the thread interrupted, so that its other waits end too. */
  public static CancellationException cancelled() {
    Thread.currentThread().interrupt();
    return new CancellationException("the task was interrupted");
  }
}
