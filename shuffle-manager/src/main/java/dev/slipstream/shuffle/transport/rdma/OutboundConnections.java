package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RemoteRegion;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.messages.BufferPoolFactory;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The endpoints through which an executor reads. Any thread may use this.
 *
 * <p>When our own link is lost, a task would wait out a deadline for each peer in turn. So after a
 * failure all other connections are tried at once, and those that are dead fail together.
 */
final class OutboundConnections {
  private final int most;
  private final Duration timeout;
  private final BufferPool scratch;
  private final Map<RdmaEndpoint, RdmaLocation> open = new HashMap<>();
  private boolean suspect;

  OutboundConnections(BufferPoolFactory pools, int most, Duration timeout) throws IOException {
    this.most = most;
    this.timeout = timeout;
    // More than one, since a silent peer may keep the one that it was to fill.
    scratch = pools.make(512, Long.BYTES, MemoryRegion.Access.LOCAL_WRITE);
  }

  /** Closes the endpoint if there are too many. */
  synchronized void add(RdmaEndpoint endpoint, RdmaLocation target) throws IOException {
    open.keySet().removeIf(other -> !other.isOpen());
    if (open.size() >= most) {
      endpoint.close();
      throw new IOException(
          "this executor reads " + most + " others by RDMA, which is " + RdmaSettings.MAX_PEERS);
    }
    open.put(endpoint, target);
  }

  /** Returns whether a {@link #check} has to be started. */
  synchronized boolean noteFailure() {
    boolean first = !suspect;
    suspect = true;
    return first;
  }

  void check() {
    Map<RdmaEndpoint, RdmaLocation> all;
    synchronized (this) {
      all = Map.copyOf(open);
    }
    try (BufferPool.PooledBuffer buffer = Objects.requireNonNull(scratch.tryLease())) {
      long deadlineNanos = System.nanoTime() + timeout.toNanos();
      Map<RdmaEndpoint, Long> tickets = new HashMap<>();
      all.forEach((endpoint, target) -> post(endpoint, target, buffer, tickets));
      tickets.forEach((endpoint, ticket) -> await(endpoint, ticket, deadlineNanos));
    } catch (RdmaException e) {
      // The executor is stopping.
      return;
    }
    synchronized (this) {
      suspect = false;
    }
  }

  private void post(
      RdmaEndpoint endpoint,
      RdmaLocation target,
      MemoryRegion buffer,
      Map<RdmaEndpoint, Long> tickets) {
    if (endpoint.state() == RdmaEndpoint.State.CONNECTED) {
      try {
        RemoteRegion header = new RemoteRegion(target.address(), target.firstKey(), Long.BYTES);
        WorkRequest read = new WorkRequest().read(header, 0).local(buffer, 0, Long.BYTES);
        tickets.put(endpoint, endpoint.post(read));
      } catch (RdmaException ignored) {
        // It has failed already, or is full of reads that will find out.
      }
    }
  }

  private static void await(RdmaEndpoint endpoint, long ticket, long deadlineNanos) {
    try {
      endpoint.await(ticket, Duration.ofNanos(Math.max(1, deadlineNanos - System.nanoTime())));
    } catch (RdmaException ignored) {
      // The endpoint has failed, and keeps the cause for whoever uses it next.
    }
  }
}
