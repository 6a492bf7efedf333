package dev.slipstream.rdma.verbs;

import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.Endpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A reliable-connected queue pair with a completion queue of its own.
 *
 * <p>Reads complete in order, so a ticket is just the number of work requests posted so far, and
 * whichever thread polls makes progress for all. The lock covers native calls, never a wait.
 */
final class VerbsEndpoint implements Endpoint {
  private static final int READ_BYTES = 32;
  private static final int MAX_CONCURRENT_READS = 16;
  private static final long SPIN_NANOS = 50_000;
  private static final long MAX_PARK_NANOS = 1_000_000;
  private static final SecureRandom RANDOM = new SecureRandom();

  private final VerbsPort port;
  private final int depth;
  private final long handle;
  private final VerbsAddress address;
  private final ByteBuffer requests;
  private boolean connected;
  private long posted;
  private long completed;
  private volatile @Nullable String closeCause;

  VerbsEndpoint(long device, VerbsPort port, int depth) throws RdmaException {
    if (depth < 1) {
      throw new IllegalArgumentException("an endpoint's depth must be positive, not " + depth);
    }
    this.port = port;
    this.depth = depth;
    requests = ByteBuffer.allocateDirect(depth * READ_BYTES).order(ByteOrder.nativeOrder());
    long[] result = new long[2];
    VerbsLibrary.check(
        VerbsLibrary.createEndpoint(device, port.number(), depth, result),
        "create a queue pair on " + port);
    handle = result[0];
    address =
        new VerbsAddress(
            port.gid(),
            port.lid(),
            (int) result[1],
            RANDOM.nextInt(1 << 24),
            port.mtu(),
            Math.min(port.responderReads(), MAX_CONCURRENT_READS));
  }

  @Override
  public byte[] address() {
    return address.encode();
  }

  @Override
  public synchronized void connect(byte[] peerAddress) throws RdmaException {
    requireOpen();
    try {
      VerbsAddress peer = VerbsAddress.decode(peerAddress);
      int[] route = {
        port.number(),
        port.gidIndex(),
        port.gidType() == VerbsPort.INFINIBAND ? 0 : 1,
        Math.min(port.mtu(), peer.mtu()),
        Math.min(port.initiatorReads(), peer.responderReads()),
        address.responderReads(),
        address.firstSequence(),
        peer.lid(),
        peer.queuePair(),
        peer.firstSequence()
      };
      VerbsLibrary.check(
          VerbsLibrary.connect(handle, route, peer.gidBytes()),
          "connect " + port + " to GID " + peer.gid());
      connected = true;
    } catch (RdmaException e) {
      throw fail(String.valueOf(e.getMessage()));
    }
  }

  @Override
  public long post(ReadBatch batch, Duration timeout) throws RdmaException {
    List<ReadBatch.Read> reads = withinMessageSize(batch.reads());
    long target = batch.target().address();
    long ticket = 0;
    for (int first = 0; first < reads.size(); ) {
      // Half the depth at a time, so that the next group goes out while this one is under way.
      List<ReadBatch.Read> group =
          reads.subList(first, Math.min(reads.size(), first + (depth + 1) / 2));
      long awaited;
      synchronized (this) {
        requireOpen();
        awaited = posted + group.size() - depth;
        if (completed >= awaited) {
          target = postGroup(group, target, batch.target().localKey());
          ticket = posted;
          first += group.size();
          continue;
        }
      }
      await(awaited, timeout);
    }
    return ticket;
  }

  private List<ReadBatch.Read> withinMessageSize(List<ReadBatch.Read> reads) {
    List<ReadBatch.Read> parts = new ArrayList<>(reads.size());
    for (ReadBatch.Read read : reads) {
      for (int done = 0; done < read.length(); ) {
        int length = Math.min(read.length() - done, port.maxMessageBytes());
        parts.add(
            new ReadBatch.Read(
                read.remoteAddress() + done, read.remoteKey(), length, read.fenced()));
        done += length;
      }
    }
    return parts;
  }

  /** Returns the address at which the next read lands. */
  private long postGroup(List<ReadBatch.Read> group, long target, long localKey)
      throws RdmaException {
    if (!connected) {
      throw fail("the endpoint is not connected");
    }
    requests.clear();
    long next = target;
    for (ReadBatch.Read read : group) {
      requests.putLong(next).putLong(read.remoteAddress());
      requests.putInt((int) localKey).putInt((int) read.remoteKey());
      requests.putInt(read.length()).putInt(read.fenced() ? 1 : 0);
      next += read.length();
    }
    posted += group.size();
    int status = VerbsLibrary.postReads(handle, requests.clear(), group.size(), posted);
    if (status < 0) {
      throw fail("cannot post reads on " + port + ": " + Errno.describe(-status));
    }
    return next;
  }

  @Override
  public void await(long ticket, Duration timeout) throws RdmaException {
    long startNanos = System.nanoTime();
    while (!hasCompleted(ticket)) {
      long waitedNanos = System.nanoTime() - startNanos;
      // Look once more: this thread may have been paused since it last did.
      if (waitedNanos > timeout.toNanos() && !hasCompleted(ticket)) {
        throw fail("an RDMA read on " + port + " got no answer in " + timeout.toMillis() + " ms");
      }
      if (waitedNanos < SPIN_NANOS) {
        Thread.onSpinWait();
      } else {
        LockSupport.parkNanos(Math.min(waitedNanos / 4, MAX_PARK_NANOS));
      }
    }
  }

  private synchronized boolean hasCompleted(long ticket) throws RdmaException {
    if (completed < ticket) {
      requireOpen();
      long result = VerbsLibrary.poll(handle);
      if (result < 0) {
        throw fail(
            "an RDMA read on " + port + " failed: " + VerbsLibrary.describeStatus((int) -result));
      }
      completed = Math.max(completed, result);
    }
    return completed >= ticket;
  }

  private void requireOpen() throws RdmaException {
    String cause = closeCause;
    if (cause != null) {
      throw new RdmaException(cause);
    }
  }

  private RdmaException fail(String cause) {
    return new RdmaException(closeBecause(cause));
  }

  /** Returns the first cause. */
  private synchronized String closeBecause(String cause) {
    String first = closeCause;
    if (first != null) {
      return first;
    }
    VerbsLibrary.destroyEndpoint(handle);
    closeCause = cause;
    return cause;
  }

  @Override
  public boolean isOpen() {
    return closeCause == null;
  }

  @Override
  public void close() {
    closeBecause("the endpoint is closed");
  }
}
