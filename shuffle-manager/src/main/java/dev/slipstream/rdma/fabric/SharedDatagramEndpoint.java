package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.AbandonedRequests;
import dev.slipstream.rdma.engine.CompletionBatch;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.EventLoop;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * One reliable-datagram endpoint, which costs a provider many megabytes and so serves many of ours.
 * It takes each completion to the one that it belongs to. {@link DatagramEndpoints} is its lock.
 */
final class SharedDatagramEndpoint {
  /** An entry of the address vector. Removing it cuts off all who use it, so they are counted. */
  static final class DatagramPeer {
    private final ByteBuffer address;
    private final long index;
    private int users;

    /**
     * Whether the provider refused the last request for it. RxM may then hold a connection that
     * never began, and as of 1.17 crashes if the peer is removed in that state.
     */
    private boolean unsettled;

    private DatagramPeer(ByteBuffer address, long index) {
      this.address = address;
      this.index = index;
    }
  }

  /** The requests that a member left behind, and whom they are for. */
  private record Leftover(AbandonedRequests requests, @Nullable DatagramPeer peer) {}

  /** They take up the provider's send queue, which all members need. */
  private static final int MAX_ABANDONED_REQUESTS = 1024;

  /** How long abandoned requests may take to end by themselves, once their memory is needed. */
  private static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

  private static final long PAUSE_NANOS = 200_000;
  private static final String CLOSED_FOR_SILENT_PEERS =
      "the datagram endpoint that this one shares was closed, to stop requests to silent peers";

  private final FabricDevice device;
  private final DatagramEndpoints lock;
  private final FabricEndpoint endpoint;
  private final byte[] address = new byte[FabricLibrary.ADDRESS_BYTES];
  private final Map<ByteBuffer, DatagramPeer> peers = new HashMap<>();
  private final Set<EndpointQueues> members = new HashSet<>();
  private final Map<Integer, Leftover> leftovers = new HashMap<>();
  private final EventLoop.Task task = new EventLoop.Task(this::serve);
  private boolean watched;
  private boolean open = true;

  SharedDatagramEndpoint(FabricDevice device, DatagramEndpoints lock) throws RdmaException {
    this.device = device;
    this.lock = lock;
    endpoint = new FabricEndpoint(device, Integer.MAX_VALUE, Integer.MAX_VALUE, true);
    try {
      int status = FabricLibrary.address(endpoint.handle(), address);
      FabricLibrary.check(status, "get an address on " + device);
    } catch (RdmaException e) {
      endpoint.destroy();
      throw e;
    }
  }

  boolean isOpen() {
    return open;
  }

  FabricEndpoint endpoint() {
    return endpoint;
  }

  void writeAddress(ByteBuffer out) {
    out.put(address);
  }

  void join(EndpointQueues member) throws RdmaException {
    if (member.waitsByEvent() && !watched) {
      endpoint.watch(() -> device.loop().schedule(task));
      device.loop().schedule(task);
      watched = true;
    }
    members.add(member);
  }

  /** Nothing can cancel a request to a silent peer, so such requests stay behind. */
  void leave(EndpointQueues member, @Nullable DatagramPeer peer) {
    if (open) {
      member.forEachReceiveInDevice(request -> FabricLibrary.cancel(endpoint.handle(), request));
    }
    while (member.inDevice() > 0 && reap(member) > 0) {
      // Cancelled receives complete at once.
    }
    members.remove(member);
    if (open && member.inDevice() > 0) {
      leftovers.put(member.id(), new Leftover(member.abandon(() -> stop(member.id())), peer));
      if (leftovers.values().stream().mapToInt(left -> left.requests.count()).sum()
          > MAX_ABANDONED_REQUESTS) {
        close(CLOSED_FOR_SILENT_PEERS);
      }
    } else {
      removePeer(peer);
    }
    afterPolling();
  }

  /** Ends a former member's requests, if need be by closing this endpoint. */
  private void stop(int id) {
    for (long startNanos = System.nanoTime(); ; LockSupport.parkNanos(PAUSE_NANOS)) {
      synchronized (lock) {
        reap(null);
        afterPolling();
        if (!leftovers.containsKey(id)) {
          return;
        }
        if (System.nanoTime() - startNanos > GRACE_NANOS) {
          close(CLOSED_FOR_SILENT_PEERS);
        }
      }
    }
  }

  DatagramPeer addPeer(byte[] peerAddress) throws RdmaException {
    DatagramPeer peer = peers.get(ByteBuffer.wrap(peerAddress));
    if (peer == null) {
      long[] index = new long[1];
      FabricLibrary.check(
          FabricLibrary.addPeer(endpoint.handle(), peerAddress, index), "add a peer to " + device);
      peer = new DatagramPeer(ByteBuffer.wrap(peerAddress), index[0]);
      peers.put(peer.address, peer);
    }
    peer.users++;
    return peer;
  }

  /** Call only when the user has no request left in the provider. */
  private void removePeer(@Nullable DatagramPeer peer) {
    if (open
        && peer != null
        && --peer.users == 0
        && !peer.unsettled
        && device.port().mayForgetPeers()) {
      peers.remove(peer.address);
      FabricLibrary.removePeer(endpoint.handle(), peer.index);
    }
  }

  /** As {@link ProviderChannel#post}, for the send queue. */
  int postTo(DatagramPeer peer, long first, int stride, int count, long tag) throws RdmaException {
    peer.unsettled = true;
    int taken = endpoint.post(first, stride, count, peer.index, tag);
    peer.unsettled = taken < count;
    return taken;
  }

  /**
   * Polls once, for all members.
   *
   * @param caller the member that will look at its own completions anyway
   * @return how many completions there were
   */
  int reap(@Nullable EndpointQueues caller) {
    int count;
    try {
      count = open ? endpoint.poll() : 0;
    } catch (RdmaException e) {
      close(String.valueOf(e.getMessage()));
      return 0;
    }
    CompletionBatch completions = endpoint.completions();
    for (int index = 0; index < count; index++) {
      EndpointQueues member = device.endpoint(completions.endpoint(index));
      if (member != null) {
        member.complete(completions, index);
        if (member != caller) {
          member.wake();
        }
      } else {
        completeLeftover(completions.endpoint(index));
      }
    }
    return count;
  }

  private void completeLeftover(int id) {
    Leftover left = leftovers.get(id);
    if (left != null && left.requests.completeOne()) {
      leftovers.remove(id);
      left.requests.release();
      removePeer(left.peer);
    }
  }

  /**
   * As {@link ProviderChannel#arm}. What polling there is to do falls to one task, not to each
   * member's.
   */
  EventLoop.Next arm() {
    EventLoop.Next next = armNative();
    // Not for SOON: the task ticks by itself, and the loop would never sleep.
    if (next == EventLoop.Next.NOW) {
      device.loop().schedule(task);
    }
    return next;
  }

  /** A member that polls for itself can swallow the event that another is waiting for. */
  void afterPolling() {
    if (watched) {
      arm();
    }
  }

  private EventLoop.Next armNative() {
    try {
      return open ? endpoint.arm() : EventLoop.Next.ON_EVENT;
    } catch (RdmaException e) {
      close(String.valueOf(e.getMessage()));
      return EventLoop.Next.ON_EVENT;
    }
  }

  private EventLoop.Next serve() {
    synchronized (lock) {
      return reap(null) > 0 ? EventLoop.Next.NOW : armNative();
    }
  }

  /** Stops all requests at once, and fails every member. */
  void close(String why) {
    if (open) {
      open = false;
      endpoint.destroy();
      members.forEach(member -> member.markFailed(why));
      leftovers.values().forEach(left -> left.requests.release());
      leftovers.clear();
    }
  }
}
