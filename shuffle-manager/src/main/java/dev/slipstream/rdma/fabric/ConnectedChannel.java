package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.ConnectionListener;
import dev.slipstream.rdma.engine.EndpointQueues;
import dev.slipstream.rdma.engine.EventLoop;
import dev.slipstream.rdma.engine.ProviderChannel;
import java.nio.ByteBuffer;

/** A connected endpoint. The offer is empty; the answer has the listener's address and a ticket. */
final class ConnectedChannel implements ProviderChannel {
  private final FabricDevice device;
  private final FabricListener listener;
  private final EndpointQueues queues;
  private final FabricEndpoint endpoint;
  private byte[] ticket = new byte[ConnectionListener.TICKET_BYTES];

  ConnectedChannel(FabricDevice device, FabricListener listener, EndpointQueues queues)
      throws RdmaException {
    this.device = device;
    this.listener = listener;
    this.queues = queues;
    EndpointOptions options = queues.options();
    endpoint =
        new FabricEndpoint(
            device, options.sendDepth(), options.receiveDepth(), queues.waitsByEvent());
    try {
      endpoint.watch(queues::wake);
    } catch (RdmaException e) {
      endpoint.destroy();
      throw e;
    }
  }

  @Override
  public void offer(ByteBuffer offer) {}

  @Override
  public void accept(ByteBuffer offer, ByteBuffer answer) {
    ticket = listener.invite(queues);
    listener.writeAddress(answer);
    answer.put(ticket);
  }

  @Override
  public void connect(ByteBuffer answer) throws RdmaException {
    byte[] address = new byte[FabricLibrary.ADDRESS_BYTES];
    byte[] peersTicket = new byte[ConnectionListener.TICKET_BYTES];
    answer.get(address).get(peersTicket);
    int status =
        FabricLibrary.call(
            endpoint.handle(), queues.id(), address, listener.addressBytes(), peersTicket);
    FabricLibrary.check(status, "connect from " + device);
  }

  @Override
  public void onConnectionEvent(ConnectionListener.ConnectionEvent event, long request)
      throws RdmaException {
    if (event == ConnectionListener.ConnectionEvent.REQUEST) {
      FabricLibrary.check(
          FabricLibrary.accept(endpoint.handle(), queues.id(), request), "accept on " + device);
    } else if (event == ConnectionListener.ConnectionEvent.CONNECTED) {
      queues.connected();
    }
  }

  @Override
  public int post(boolean receives, long first, int stride, int count) throws RdmaException {
    return endpoint.post(first, stride, count, 0, 0);
  }

  @Override
  public int reap() throws RdmaException {
    return queues.completeAll(endpoint.completions(), endpoint.poll());
  }

  @Override
  public EventLoop.Next arm() throws RdmaException {
    return endpoint.arm();
  }

  @Override
  public void release() {
    listener.withdraw(ticket);
    listener.destroy(endpoint);
  }
}
