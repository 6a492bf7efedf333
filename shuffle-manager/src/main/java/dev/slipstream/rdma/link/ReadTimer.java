package dev.slipstream.rdma.link;

import com.sun.management.ThreadMXBean;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WorkRequest;
import java.lang.management.ManagementFactory;
import java.time.Duration;

/** Times reads of one remote region into one local one, on one thread. */
record ReadTimer(
    RdmaEndpoint endpoint, RemoteRegion source, MemoryRegion target, Duration timeout) {
  static final int DEPTH = 64;

  /** Enough for a fast link, and little enough for a slow one to finish within a timeout. */
  private static final int MAX_BYTES_IN_FLIGHT = 8 << 20;

  private static final ThreadMXBean THREADS =
      ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

  /** Means over all reads. */
  record ReadTiming(double nanosEach, double heapBytesEach) {}

  /** Keeps up to {@code depth} reads under way for the duration, and waits for the last. */
  ReadTiming run(int bytes, int depth, Duration duration) throws RdmaException {
    long[] tickets = new long[Math.min(depth, MAX_BYTES_IN_FLIGHT / bytes)];
    WorkRequest request = new WorkRequest().read(source, 0).local(target, 0, bytes);
    long nanos = duration.toNanos();
    long reads = 0;
    long last;
    long heapBytes = THREADS.getCurrentThreadAllocatedBytes();
    long startNanos = System.nanoTime();
    do {
      int slot = (int) (reads % tickets.length);
      if (reads++ >= tickets.length) {
        endpoint.await(tickets[slot], timeout);
      }
      last = endpoint.post(request);
      tickets[slot] = last;
    } while (System.nanoTime() - startNanos < nanos);
    endpoint.await(last, timeout);
    nanos = System.nanoTime() - startNanos;
    heapBytes = THREADS.getCurrentThreadAllocatedBytes() - heapBytes;
    return new ReadTiming((double) nanos / reads, (double) heapBytes / reads);
  }
}
