package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.ConnectionListener.ConnectionEvent;
import java.nio.ByteBuffer;
import java.util.OptionalInt;

/**
 * A provider's half of one endpoint. Every call is made under the endpoint's lock, none follows
 * {@link #release}, and an exception fails the endpoint.
 */
public interface ProviderChannel {
  /**
   * Whether the device completes in order, and itself knows fences and unsignalled requests. If
   * not, every request must complete, and a fenced one is held back until those before it have.
   */
  default boolean isOrdered() {
    return false;
  }

  /** Fills in the offer, which has {@link NativeDevice#handshakeBytes} bytes. */
  void offer(ByteBuffer offer) throws RdmaException;

  /** Calls {@link EndpointQueues#connected}, now or later. */
  void accept(ByteBuffer offer, ByteBuffer answer) throws RdmaException;

  /** Calls {@link EndpointQueues#connected}, now or later. */
  void connect(ByteBuffer answer) throws RdmaException;

  /**
   * Takes the next step of a managed connection.
   *
   * @param request with {@link ConnectionEvent#REQUEST}, the caller's request, which this uses up
   */
  default void onConnectionEvent(ConnectionEvent event, long request) throws RdmaException {}

  /** As {@link dev.slipstream.rdma.RdmaEndpoint#trafficClass}. */
  default OptionalInt trafficClass() throws RdmaException {
    return OptionalInt.empty();
  }

  /**
   * Posts requests that lie {@code stride} bytes apart.
   *
   * @return how many it took; the others are offered again later
   */
  int post(boolean receives, long first, int stride, int count) throws RdmaException;

  /**
   * Polls once, hands what it finds to {@link EndpointQueues#complete}, and returns how many those
   * were.
   */
  int reap() throws RdmaException;

  /**
   * Prepares for sleep: says whether an event will call {@link EndpointQueues#wake} for what comes
   * next.
   */
  EventLoop.Next arm() throws RdmaException;

  /**
   * Frees all that is native, and stops or {@link EndpointQueues#abandon abandons} every request.
   */
  void release();
}
