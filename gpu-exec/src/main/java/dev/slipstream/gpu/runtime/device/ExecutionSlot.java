package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.InterruptibleLocks;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Gives batches their turns on one {@link SlotResources}. Any thread may use it.
 *
 * <p>No task holds a slot while its own code runs. A thread takes the lock, finishes the batch that
 * it finds there, starts its own and lets go. So it waits only for the device and for the threads
 * ahead of it in the queue, whatever the owner of the earlier batch is doing.
 */
public final class ExecutionSlot {
  private final SlotResources resources;
  private final SlotSize slotSize;
  private final Consumer<ExecutionSlot> onDestroyed;
  private final ReentrantLock lock = new ReentrantLock(true);

  /** The batches that are in the slot or in its queue. Its maker holds the first claim. */
  private final AtomicInteger claims = new AtomicInteger(1);

  private volatile long lastUse;
  private @Nullable InFlightBatch latest;
  private boolean destroyed;

  ExecutionSlot(SlotResources resources, SlotSize slotSize, Consumer<ExecutionSlot> onDestroyed) {
    this.resources = resources;
    this.slotSize = slotSize;
    this.onDestroyed = onDestroyed;
  }

  SlotSize slotSize() {
    return slotSize;
  }

  int claims() {
    return claims.get();
  }

  long lastUse() {
    return lastUse;
  }

  boolean claimIfIdle() {
    return claims.compareAndSet(0, 1);
  }

  void claim() {
    claims.incrementAndGet();
  }

  /** Uses up the caller's claim. Returns null if the slot was destroyed before its turn came. */
  @Nullable InFlightBatch start(BatchRequest request, long use) {
    lastUse = use;
    InFlightBatch batch = null;
    try {
      InterruptibleLocks.acquire(lock);
      try {
        batch = startInTurn(request);
        return batch;
      } finally {
        lock.unlock();
      }
    } finally {
      if (batch == null) {
        claims.decrementAndGet();
      }
    }
  }

  /** Finishes the batch in the slot, if there is one, and frees everything. */
  void destroy() {
    lock.lock();
    try {
      if (latest != null) {
        latest.finish();
        latest = null;
      }
      if (!destroyed) {
        destroyed = true;
        resources.close();
        onDestroyed.accept(this);
      }
    } finally {
      lock.unlock();
    }
  }

  private @Nullable InFlightBatch startInTurn(BatchRequest request) {
    if (latest != null && !latest.finish()) {
      destroy();
    }
    if (destroyed) {
      return null;
    }
    try {
      latest =
          new InFlightBatch(resources, request, resources.start(request), claims::decrementAndGet);
      return latest;
    } catch (RuntimeException | Error e) {
      // Some of the batch may be queued, and still be reading the pinned buffer.
      destroy();
      throw e;
    }
  }
}
