package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WrongStateException;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * The two datagram endpoints that a group of ours share, each opened on first use. This object is
 * the group's lock, which is never held during a wait.
 *
 * <p>Calls and answers use one each. If the one for calls has to be closed, to stop requests to
 * silent peers, that should not cut off the peers who read from us.
 */
final class DatagramEndpoints {
  /** Few enough that they seldom meet at the lock, and enough that a provider's buffers pay. */
  private static final int MAX_MEMBERS = 512;

  private final FabricDevice device;
  private final @Nullable SharedDatagramEndpoint[] endpoints = new SharedDatagramEndpoint[2];
  private final Semaphore places = new Semaphore(MAX_MEMBERS);
  private final Semaphore receives;
  private boolean closed;

  DatagramEndpoints(FabricDevice device) {
    this.device = device;
    receives = new Semaphore(device.port().maxReceives());
  }

  /** Takes a member's share of the group, if that is left. It needs no lock. */
  boolean tryAdmit(EndpointOptions member) {
    if (!places.tryAcquire()) {
      return false;
    }
    boolean admitted = receives.tryAcquire(member.receiveDepth());
    if (!admitted) {
      places.release();
    }
    return admitted;
  }

  void giveBack(EndpointOptions member) {
    receives.release(member.receiveDepth());
    places.release();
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

  synchronized void close() {
    closed = true;
    for (SharedDatagramEndpoint endpoint : endpoints) {
      if (endpoint != null) {
        endpoint.close(device + " is closed");
      }
    }
  }
}
