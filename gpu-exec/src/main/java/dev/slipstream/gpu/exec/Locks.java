package dev.slipstream.gpu.exec;

import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.Lock;

/** Spark kills a task by interrupting it, which here becomes a {@link CancellationException}. */
final class Locks {
  private Locks() {}

  static void acquire(Lock lock) {
    try {
      lock.lockInterruptibly();
    } catch (InterruptedException e) {
      throw cancelled();
    }
  }

  static void checkInterrupt() {
    if (Thread.currentThread().isInterrupted()) {
      throw cancelled();
    }
  }

  /** Leaves the thread interrupted, so that its other waits end too. */
  static CancellationException cancelled() {
    Thread.currentThread().interrupt();
    return new CancellationException("the task was interrupted");
  }
}
