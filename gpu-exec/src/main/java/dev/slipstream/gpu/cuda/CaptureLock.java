package dev.slipstream.gpu.cuda;

import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/**
 * Keeps calls that wait for a whole context apart from captures. Such a call, from any thread,
 * ruins every capture under way, and some hide where nobody expects one, as in cublasDestroy.
 */
public final class CaptureLock {
  private static final ReentrantReadWriteLock LOCK = new ReentrantReadWriteLock();

  private CaptureLock() {}

  static <T> T capturing(Supplier<T> capture) {
    LOCK.readLock().lock();
    try {
      return capture.get();
    } finally {
      LOCK.readLock().unlock();
    }
  }

  public static int betweenCaptures(IntSupplier call) {
    if (LOCK.getReadHoldCount() > 0) {
      // This thread would wait for its own capture for ever; let the driver refuse the call.
      return call.getAsInt();
    }
    LOCK.writeLock().lock();
    try {
      return call.getAsInt();
    } finally {
      LOCK.writeLock().unlock();
    }
  }
}
