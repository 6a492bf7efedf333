package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.Region;
import dev.slipstream.rdma.messages.Pools;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** Owns the registered buffers of one device, and counts them against the memory budget. */
final class BudgetedPools implements Pools, AutoCloseable {
  private final Device device;
  private final MemoryBudget budget;
  private final Map<BufferPool, MemoryBudget.Claim> made = new HashMap<>();

  BudgetedPools(Device device, MemoryBudget budget) {
    this.device = device;
    this.budget = budget;
  }

  @Override
  public synchronized BufferPool make(int count, int bufferBytes, Region.Access access)
      throws IOException {
    long bytes = (long) count * bufferBytes;
    MemoryBudget.Claim claim = budget.tryClaim(MemoryBudget.Use.RDMA, bytes);
    if (claim == null) {
      throw new IOException(budget.shortage(bytes, "a pool of RDMA buffers"));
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
