package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.messages.BufferPoolFactory;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * The registered buffers that reads of arenas land in: two for each task slot.
 *
 * <p>A read ahead holds its buffer for as long as the task likes, so those get at most half the
 * pool. The other half is held only during a read, which is why waiting for one cannot deadlock.
 */
final class ReadBufferPool {
  static final int BUFFER_BYTES = 1 << 20;

  private final BufferPool pool;
  private final Semaphore aheadPermits;
  private final Semaphore waitingPermits;

  ReadBufferPool(BufferPoolFactory pools, int taskSlots) throws IOException {
    aheadPermits = new Semaphore(taskSlots);
    waitingPermits = new Semaphore(taskSlots, true);
    pool = pools.make(2 * taskSlots, BUFFER_BYTES, MemoryRegion.Access.LOCAL_WRITE);
  }

  @Nullable ReadBuffer leaseAhead() throws RdmaException {
    return aheadPermits.tryAcquire() ? new ReadBuffer(aheadPermits) : null;
  }

  ReadBuffer lease() throws RdmaException {
    waitingPermits.acquireUninterruptibly();
    return new ReadBuffer(waitingPermits);
  }

  /** One buffer. Close it once, when no read can still land in it. */
  final class ReadBuffer implements AutoCloseable {
    final BufferPool.PooledBuffer buffer;
    private final Semaphore permits;

    private ReadBuffer(Semaphore permits) throws RdmaException {
      this.permits = permits;
      try {
        buffer = Objects.requireNonNull(pool.tryLease());
      } catch (RdmaException e) {
        permits.release();
        throw e;
      }
    }

    @Override
    public void close() {
      buffer.close();
      permits.release();
    }
  }
}
