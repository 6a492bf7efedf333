package dev.slipstream.gpu.runtime.device;

import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts the bytes in use on a device. Only the thread that holds the device's allocation lock adds
 * to them, so what it finds free stays free; any thread may give bytes back.
 */
final class DeviceMemoryBudget {
  private final long limitBytes;
  private final AtomicLong usedBytes = new AtomicLong();

  DeviceMemoryBudget(long limitBytes) {
    this.limitBytes = limitBytes;
  }

  long limitBytes() {
    return limitBytes;
  }

  long freeBytes() {
    return limitBytes - usedBytes.get();
  }

  /** Closing the result gives the bytes back. */
  AutoCloseable take(long bytes) {
    if (bytes > freeBytes()) {
      throw new IllegalStateException(
          "cannot take " + bytes + " bytes: the budget has " + freeBytes() + " left");
    }
    usedBytes.addAndGet(bytes);
    return () -> usedBytes.addAndGet(-bytes);
  }
}
