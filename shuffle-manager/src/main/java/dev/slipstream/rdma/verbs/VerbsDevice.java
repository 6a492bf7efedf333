package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.Endpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.Region;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A verbs port with its protection domain. It owns the regions and endpoints made from it. */
public final class VerbsDevice implements Device {
  private final VerbsPort port;
  private final long handle;
  private final Set<VerbsRegion> regions = new HashSet<>();
  private final Set<VerbsEndpoint> endpoints = new HashSet<>();
  private boolean closed;

  private VerbsDevice(VerbsPort port, long handle) {
    this.port = port;
    this.handle = handle;
  }

  /**
   * Opens the best port of this host, or says why there is none.
   *
   * @param hostAddress this process's IP address; a RoCE port that has it is preferred
   */
  public static Device open(byte[] hostAddress, boolean allowSoftware) throws RdmaException {
    VerbsPort port = VerbsPort.choose(VerbsPort.list(), hostAddress, allowSoftware);
    long[] handle = new long[1];
    VerbsLibrary.check(VerbsLibrary.openDevice(port.device(), handle), "open " + port.device());
    return new VerbsDevice(port, handle[0]);
  }

  @Override
  public synchronized Region register(long address, long length, Region.Access access)
      throws RdmaException {
    requireOpen();
    long[] result = new long[3];
    int remoteRead = access == Region.Access.REMOTE_READ ? 1 : 0;
    VerbsLibrary.check(
        VerbsLibrary.register(handle, address, length, remoteRead, result),
        "register " + length / 1024 + " KiB with " + port.device());
    VerbsRegion region = new VerbsRegion(this, result[0], address, length, result[1], result[2]);
    regions.add(region);
    return region;
  }

  @Override
  public synchronized Endpoint createEndpoint(int depth) throws RdmaException {
    requireOpen();
    endpoints.removeIf(endpoint -> !endpoint.isOpen());
    VerbsEndpoint endpoint = new VerbsEndpoint(handle, port, Math.min(depth, port.maxDepth()));
    endpoints.add(endpoint);
    return endpoint;
  }

  private synchronized void deregister(VerbsRegion region) {
    if (regions.remove(region)) {
      VerbsLibrary.deregister(region.handle());
    }
  }

  private void requireOpen() throws RdmaException {
    if (closed) {
      throw new RdmaException(port.device() + " is closed");
    }
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      endpoints.forEach(Endpoint::close);
      List.copyOf(regions).forEach(this::deregister);
      VerbsLibrary.closeDevice(handle);
    }
  }

  @Override
  public String toString() {
    return port.toString();
  }

  private record VerbsRegion(
      VerbsDevice device, long handle, long address, long length, long localKey, long remoteKey)
      implements Region {
    @Override
    public void close() {
      device.deregister(this);
    }
  }
}
