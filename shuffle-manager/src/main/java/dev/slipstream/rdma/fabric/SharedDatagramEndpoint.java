package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.CompletionBatch;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.EventLoop;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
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

  private final FabricDevice device;
  private final DatagramEndpoints lock;
  private final FabricEndpoint endpoint;
  private final byte[] address = new byte[FabricLibrary.ADDRESS_BYTES];
  private final Map<ByteBuffer, DatagramPeer> peers = new HashMap<>();
  private final Set<EndpointQueues> members = new HashSet<>();
  private final EventLoop.Task task = new EventLoop.Task(this::serve);
  private int receives;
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
    int wanted = member.options().receiveDepth();
    if (receives + wanted > device.maxReceives()) {
      throw new NotSupportedException(
          "%s has %d receives for all its peers, of which %d are taken and %d more are wanted"
              .formatted(device, device.maxReceives(), receives, wanted));
    }
    if (member.waitsByEvent() && !watched) {
      endpoint.watch(() -> device.loop().schedule(task));
      device.loop().schedule(task);
      watched = true;
    }
    members.add(member);
    receives += wanted;
  }

  void leave(EndpointQueues member) {
    if (members.remove(member)) {
      receives -= member.options().receiveDepth();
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
  void removePeer(DatagramPeer peer) {
    if (--peer.users == 0 && !peer.unsettled) {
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
      }
    }
    return count;
  }

  /**
   * As {@link ProviderChannel#arm}. What polling there is to do falls to one task, not to each
   * member's.
   */
  EventLoop.Next arm() {
    EventLoop.Next next = armNative();
    if (next != EventLoop.Next.ON_EVENT) {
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
    }
  }
}
