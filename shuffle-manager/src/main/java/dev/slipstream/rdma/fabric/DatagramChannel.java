package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.EventLoop;
import dev.slipstream.rdma.engine.ProviderChannel;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One peer's share of a datagram endpoint. Offer and answer each hold an address and a random tag:
 * only a message with that tag matches this channel's receives.
 */
final class DatagramChannel implements ProviderChannel {
  private static final SecureRandom RANDOM = new SecureRandom();

  private final DatagramEndpoints datagrams;
  private final EndpointQueues queues;
  private final long ownTag = RANDOM.nextLong();
  private @Nullable SharedDatagramEndpoint shared;
  private SharedDatagramEndpoint.@Nullable DatagramPeer peer;
  private long peerTag;

  DatagramChannel(DatagramEndpoints datagrams, EndpointQueues queues) {
    this.datagrams = datagrams;
    this.queues = queues;
  }

  @Override
  public void offer(ByteBuffer offer) throws RdmaException {
    join(datagrams.get(true), offer);
  }

  @Override
  public void accept(ByteBuffer offer, ByteBuffer answer) throws RdmaException {
    join(datagrams.get(false), answer);
    connect(offer);
  }

  private void join(SharedDatagramEndpoint endpoint, ByteBuffer out) throws RdmaException {
    endpoint.join(queues);
    shared = endpoint;
    endpoint.writeAddress(out);
    out.putLong(ownTag);
  }

  /**
   * Both ends enter the other's address, since EFA serves no read from one that it does not know.
   */
  @Override
  public void connect(ByteBuffer message) throws RdmaException {
    byte[] address = new byte[FabricLibrary.ADDRESS_BYTES];
    peerTag = message.get(address).getLong();
    peer = Objects.requireNonNull(shared).addPeer(address);
    queues.connected();
  }

  @Override
  public int post(boolean receives, long first, int stride, int count) throws RdmaException {
    if (shared == null || !shared.isOpen()) {
      return 0;
    }
    return receives
        ? shared.endpoint().post(first, stride, count, 0, ownTag)
        : shared.postTo(Objects.requireNonNull(peer), first, stride, count, peerTag);
  }

  @Override
  public int reap() {
    if (shared == null) {
      return 0;
    }
    int count = shared.reap(queues);
    if (!queues.waitsByEvent()) {
      shared.afterPolling();
    }
    return count;
  }

  @Override
  public EventLoop.Next arm() {
    EventLoop.Next next = shared == null ? EventLoop.Next.ON_EVENT : shared.arm();
    // Where there are no events, a member with a request under way polls as well.
    return next == EventLoop.Next.SOON && queues.isSending() ? next : EventLoop.Next.ON_EVENT;
  }

  @Override
  public void release() {
    datagrams.giveBack(queues.options());
    if (shared != null) {
      shared.leave(queues, peer);
    }
  }
}
