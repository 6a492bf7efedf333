package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.SecureRandom;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A device's door for managed connections. It lets in only a caller with the ticket of a waiting
 * endpoint, once, and passes on the events of each connection: {@code connections.h}.
 */
public abstract class ConnectionListener {
  /** As {@code enum event_kind}, in the same order. */
  public enum ConnectionEvent {
    NONE,
    REQUEST,
    ADDRESS,
    ROUTE,
    CONNECTED,
    ENDED
  }

  public static final int TICKET_BYTES = 16;

  private static final int EVENT_BYTES = 128;
  private static final int REQUEST_OFFSET = 0;
  private static final int ENDPOINT_OFFSET = 8;
  private static final int KIND_OFFSET = 12;
  private static final int TICKET_OFFSET = 16;
  private static final int CAUSE_OFFSET = 32;
  private static final List<ConnectionEvent> EVENTS = List.of(ConnectionEvent.values());
  private static final SecureRandom RANDOM = new SecureRandom();

  private final NativeDevice device;
  private final Map<ByteBuffer, EndpointQueues> invited = new ConcurrentHashMap<>();

  // Kept, since newer libfabrics announce every transfer here too.
  private final byte[] bytes = new byte[EVENT_BYTES];
  private final ByteBuffer record = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());

  protected ConnectionListener(NativeDevice device) {
    this.device = device;
  }

  /** Fills in a {@code struct record}, or returns a negative errno. */
  protected abstract int nextEvent(byte[] record);

  protected abstract void reject(long request);

  /** Begins to take events, which the descriptor announces. */
  public final void watch(int descriptor) throws RdmaException {
    device.loop().watch(descriptor, this::drain);
  }

  /** Returns a new ticket to the endpoint, which its channel must {@link #withdraw} in the end. */
  public final byte[] invite(EndpointQueues endpoint) {
    byte[] ticket = new byte[TICKET_BYTES];
    RANDOM.nextBytes(ticket);
    invited.put(ByteBuffer.wrap(ticket), endpoint);
    return ticket;
  }

  public final void withdraw(byte[] ticket) {
    invited.remove(ByteBuffer.wrap(ticket));
  }

  private void drain() {
    while (nextEvent(bytes) >= 0) {
      long request = record.getLong(REQUEST_OFFSET);
      ConnectionEvent event = EVENTS.get(record.getInt(KIND_OFFSET));
      EndpointQueues endpoint =
          event == ConnectionEvent.REQUEST
              ? invited.remove(ByteBuffer.wrap(bytes, TICKET_OFFSET, TICKET_BYTES))
              : device.endpoint(record.getInt(ENDPOINT_OFFSET));
      if (endpoint != null && event == ConnectionEvent.ENDED) {
        String cause = WorkRequestLayout.text(bytes, CAUSE_OFFSET, EVENT_BYTES - CAUSE_OFFSET);
        endpoint.end("a connection on " + device + " ended: " + cause);
      } else if ((endpoint == null || !endpoint.onConnectionEvent(event, request))
          && event == ConnectionEvent.REQUEST) {
        reject(request);
      }
    }
  }
}
