package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A device's shared datagram endpoints, each opened on first use. This object is the lock for them
 * and for every endpoint on them.
 *
 * <p>Calls and answers use one each. A request to a silent peer can be stopped only by closing the
 * endpoint that it is on, and that should not cut off the peers who read from us.
 */
final class DatagramEndpoints {
  private final FabricDevice device;
  private final @Nullable SharedDatagramEndpoint[] endpoints = new SharedDatagramEndpoint[2];
  private boolean closed;

  DatagramEndpoints(FabricDevice device) {
    this.device = device;
  }

  SharedDatagramEndpoint get(boolean forCalls) throws RdmaException {
    if (closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, device + " is closed");
    }
    int index = forCalls ? 0 : 1;
    SharedDatagramEndpoint endpoint = endpoints[index];
    if (endpoint == null || !endpoint.isOpen()) {
      endpoint = new SharedDatagramEndpoint(device, this);
      endpoints[index] = endpoint;
    }
    return endpoint;
  }

  /** Makes progress on both, for a thread that holds the lock for long. */
  void reapAll() {
    forEach(endpoint -> endpoint.reap(null));
  }

  /** Call after {@link #reapAll}. */
  void armAll() {
    forEach(SharedDatagramEndpoint::afterPolling);
  }

  synchronized void close() {
    closed = true;
    forEach(endpoint -> endpoint.close(device + " is closed"));
  }

  private void forEach(Consumer<SharedDatagramEndpoint> action) {
    for (SharedDatagramEndpoint endpoint : endpoints) {
      if (endpoint != null) {
        action.accept(endpoint);
      }
    }
  }
}
