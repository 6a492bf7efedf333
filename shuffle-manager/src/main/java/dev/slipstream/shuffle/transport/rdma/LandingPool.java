package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.Region;
import dev.slipstream.rdma.messages.Pools;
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
final class LandingPool {
  static final int BUFFER_BYTES = 1 << 20;

  private final BufferPool pool;
  private final Semaphore aheadPermits;
  private final Semaphore waitingPermits;

  LandingPool(Pools pools, int taskSlots) throws IOException {
    aheadPermits = new Semaphore(taskSlots);
    waitingPermits = new Semaphore(taskSlots, true);
    pool = pools.make(2 * taskSlots, BUFFER_BYTES, Region.Access.LOCAL_WRITE);
  }

  @Nullable Lease leaseAhead() throws RdmaException {
    return aheadPermits.tryAcquire() ? new Lease(aheadPermits) : null;
  }

  Lease lease() throws RdmaException {
    waitingPermits.acquireUninterruptibly();
    return new Lease(waitingPermits);
  }

  /** One buffer. Close it once, when no read can still land in it. */
  final class Lease implements AutoCloseable {
    private final Semaphore permits;
    private final BufferPool.Buffer buffer;

    private Lease(Semaphore permits) throws RdmaException {
      this.permits = permits;
      try {
        buffer = Objects.requireNonNull(pool.tryLease());
      } catch (RdmaException e) {
        permits.release();
        throw e;
      }
    }

    Region region() {
      return buffer;
    }

    void copyTo(byte[] into, int position, int length) {
      buffer.bytes().get(0, into, position, length);
    }

    @Override
    public void close() {
      buffer.close();
      permits.release();
    }
  }
}
