package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.messages.BufferPoolFactory;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** Owns the registered buffers of one device, and counts them against the memory budget. */
final class BudgetedBufferPools implements BufferPoolFactory, AutoCloseable {
  private final RdmaDevice device;
  private final MemoryBudget budget;
  private final Map<BufferPool, MemoryBudget.Claim> made = new HashMap<>();

  BudgetedBufferPools(RdmaDevice device, MemoryBudget budget) {
    this.device = device;
    this.budget = budget;
  }

  @Override
  public synchronized BufferPool make(int count, int bufferBytes, MemoryRegion.Access access)
      throws IOException {
    long bytes = (long) count * bufferBytes;
    MemoryBudget.Claim claim = budget.tryClaim(MemoryBudget.Use.RDMA, bytes);
    if (claim == null) {
      throw new IOException(budget.describeShortfall(bytes, "a pool of RDMA buffers"));
    }
    try {
      BufferPool pool = new BufferPool(device, count, bufferBytes, access);
      made.put(pool, claim);
      return pool;
    } catch (IOException | RuntimeException e) {
      claim.close();
      throw e;
    }
  }

  @Override
  public synchronized void close() {
    made.forEach(
        (pool, claim) -> {
          pool.close();
          claim.close();
        });
    made.clear();
  }
}
