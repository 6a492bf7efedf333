package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.messages.BufferPoolFactory;
import dev.slipstream.shuffle.transport.OverlappingTransport;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The registered memory that reads of arenas land in: a reader's window for each task slot.
 *
 * <p>A read ahead holds its memory for as long as its task likes. So each slot has one more buffer,
 * and handshakes have one, which are held only during a read. Waiting for those cannot deadlock.
 */
final class ReadBufferPool {
  private static final int MAX_READ_BYTES = 1 << 20;
  private static final int UNIT_BYTES = 1024;

  private final int windowBytes;
  private final BufferPool ahead;
  private final BufferPool reserve;

  ReadBufferPool(BufferPoolFactory pools, int taskSlots, long maxBytesInFlight) throws IOException {
    windowBytes =
        (int)
            Math.max(
                MAX_READ_BYTES, Math.min(maxBytesInFlight, OverlappingTransport.MAX_WINDOW_BYTES));
    int units = taskSlots * (windowBytes / UNIT_BYTES);
    ahead = pools.make(units, UNIT_BYTES, MemoryRegion.Access.LOCAL_WRITE);
    reserve = pools.make(taskSlots + 1, MAX_READ_BYTES, MemoryRegion.Access.LOCAL_WRITE);
  }

  /** How many bytes one reader may have in flight. */
  int windowBytes() {
    return windowBytes;
  }

  BufferPool.@Nullable PooledBuffer leaseAhead(int bytes) throws RdmaException {
    return ahead.tryLease(bytes);
  }

  BufferPool.PooledBuffer leaseBriefly(Duration timeout) throws IOException {
    return reserve.lease(timeout);
  }
}
