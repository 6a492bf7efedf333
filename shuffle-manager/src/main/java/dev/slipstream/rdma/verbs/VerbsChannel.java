package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.CompletionBatch;
import dev.slipstream.rdma.engine.ConnectionListener;
import dev.slipstream.rdma.engine.ConnectionListener.ConnectionEvent;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.EventLoop;
import dev.slipstream.rdma.engine.IpAddresses;
import dev.slipstream.rdma.engine.PosixPolling;
import dev.slipstream.rdma.engine.ProviderChannel;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * A reliable-connected queue pair with a completion queue of its own. It connects through {@code
 * rdma_cm} if both ends can, else by hand. Offer and answer both read:
 *
 * <pre>
 *   VerbsAddress | managed (1 byte) | in a managed answer: IP address (16), TCP port (2), ticket (16)
 * </pre>
 */
final class VerbsChannel implements ProviderChannel {
  static final int HANDSHAKE_BYTES =
      VerbsAddress.BYTES + 1 + IpAddresses.BYTES + Short.BYTES + ConnectionListener.TICKET_BYTES;

  private static final int MAX_CONCURRENT_READS = 16;
  private static final SecureRandom RANDOM = new SecureRandom();

  private final VerbsDevice device;
  private final VerbsPort port;
  private final EndpointQueues queues;
  private final @Nullable RdmaCmListener cmListener;
  private final CompletionBatch completions = new CompletionBatch();
  private final long handle;
  private final VerbsAddress address;
  private byte[] ticket = new byte[ConnectionListener.TICKET_BYTES];
  private int initiatorReads;
  private long managerId;
  private boolean calls;

  VerbsChannel(
      VerbsDevice device,
      VerbsPort port,
      @Nullable RdmaCmListener cmListener,
      EndpointQueues queues)
      throws RdmaException {
    this.device = device;
    this.queues = queues;
    this.port = port;
    this.cmListener = cmListener;
    EndpointOptions options = queues.options();
    int[] shape = {
      queues.id(),
      port.number(),
      options.sendDepth(),
      options.receiveDepth(),
      options.pieces(),
      options.inlineBytes(),
      device.allowsRemoteWrites() ? 1 : 0,
      port.atomics() ? 1 : 0,
      device.path().trafficClass(),
      device.path().serviceLevel(),
      device.path().partitionIndex(),
      device.path().routesChooseLevel() ? 1 : 0
    };
    long[] result = new long[2];
    int status = VerbsLibrary.createEndpoint(device.handle(), shape, result);
    PosixPolling.check(status, "create a queue pair on " + port);
    handle = result[0];
    int firstSequence = RANDOM.nextInt(1 << 24);
    int reads = Math.min(port.responderReads(), MAX_CONCURRENT_READS);
    address =
        new VerbsAddress(port.gid(), port.lid(), (int) result[1], firstSequence, port.mtu(), reads);
  }

  @Override
  public boolean isOrdered() {
    return true;
  }

  @Override
  public void offer(ByteBuffer offer) {
    address.writeTo(offer);
    offer.put((byte) (cmListener != null ? 1 : 0));
  }

  @Override
  public void accept(ByteBuffer offer, ByteBuffer answer) throws RdmaException {
    VerbsAddress peer = readPeerAddress(offer);
    address.writeTo(answer);
    if (cmListener == null || offer.get() == 0) {
      connectByHand(peer);
      return;
    }
    ticket = cmListener.invite(queues);
    cmListener.writeAddress(answer.put((byte) 1));
    answer.put(ticket);
  }

  @Override
  public void connect(ByteBuffer answer) throws RdmaException {
    VerbsAddress peer = readPeerAddress(answer);
    if (cmListener == null || answer.get() == 0) {
      connectByHand(peer);
      return;
    }
    byte[] ip = new byte[IpAddresses.BYTES];
    int tcpPort = Short.toUnsignedInt(answer.get(ip).getShort());
    answer.get(ticket);
    calls = true;
    managerId = cmListener.resolve(queues.id(), IpAddresses.fromBytes(ip, 0), tcpPort);
  }

  private VerbsAddress readPeerAddress(ByteBuffer message) {
    VerbsAddress peer = VerbsAddress.readFrom(message);
    initiatorReads = Math.min(port.initiatorReads(), peer.responderReads());
    return peer;
  }

  private void connectByHand(VerbsAddress peer) throws RdmaException {
    int[] route = {
      port.number(),
      device.gidIndex(),
      port.gidType() == VerbsPort.INFINIBAND ? 0 : 1,
      Math.min(port.mtu(), peer.mtu()),
      initiatorReads,
      address.responderReads(),
      address.firstSequence(),
      peer.lid(),
      peer.queuePair(),
      peer.firstSequence()
    };
    int status = VerbsLibrary.connect(handle, route, peer.gidBytes());
    PosixPolling.check(status, "connect " + port + " to GID " + peer.gid());
    queues.connected();
  }

  @Override
  public void onConnectionEvent(ConnectionEvent event, long request) throws RdmaException {
    int responderReads = address.responderReads();
    if (event == ConnectionEvent.REQUEST) {
      managerId = request;
    }
    int status =
        switch (event) {
          case REQUEST -> RdmaCmLibrary.accept(managerId, handle, initiatorReads, responderReads);
          case ADDRESS -> RdmaCmLibrary.resolveRoute(managerId);
          case ROUTE ->
              RdmaCmLibrary.call(managerId, handle, initiatorReads, responderReads, ticket);
          case CONNECTED ->
              calls
                  ? RdmaCmLibrary.establish(managerId, handle, initiatorReads, responderReads)
                  : 0;
          case NONE, ENDED -> 0;
        };
    PosixPolling.check(status, "connect " + port + " through rdma_cm");
    if (event == ConnectionEvent.CONNECTED) {
      calls = false;
      queues.connected();
    }
  }

  @Override
  public OptionalInt trafficClass() throws RdmaException {
    return OptionalInt.of(
        PosixPolling.check(VerbsLibrary.trafficClass(handle), "query a queue pair"));
  }

  @Override
  public int post(boolean receives, long first, int stride, int count) throws RdmaException {
    return PosixPolling.check(
        VerbsLibrary.post(handle, first, stride, count), "post to a queue pair");
  }

  @Override
  public int reap() throws RdmaException {
    int count = VerbsLibrary.poll(handle, completions.address());
    return queues.completeAll(completions, PosixPolling.check(count, "poll a completion queue"));
  }

  @Override
  public EventLoop.Next arm() throws RdmaException {
    PosixPolling.check(VerbsLibrary.arm(handle), "ask for a completion event");
    // What completed before that call raises no event.
    return reap() > 0 ? EventLoop.Next.NOW : EventLoop.Next.ON_EVENT;
  }

  @Override
  public void release() {
    // The queue pair must go before its rdma_cm id.
    VerbsLibrary.destroyEndpoint(handle);
    if (cmListener != null) {
      cmListener.withdraw(ticket);
    }
    if (managerId != 0) {
      RdmaCmLibrary.destroy(managerId);
    }
  }
}
