package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.ConnectionListener;
import java.nio.ByteBuffer;

/** A passive endpoint, and the event queue that all connections of its device report to. */
final class FabricListener extends ConnectionListener {
  private final long device;
  private final byte[] address = new byte[FabricLibrary.ADDRESS_BYTES];
  private final int addressBytes;

  /** The native device owns what this makes. */
  FabricListener(FabricDevice device) throws RdmaException {
    super(device);
    this.device = device.handle();
    int[] descriptor = new int[1];
    int status = FabricLibrary.listen(device.handle(), address, descriptor);
    addressBytes = FabricLibrary.check(status, "listen on " + device);
    watch(descriptor[0]);
  }

  void writeAddress(ByteBuffer out) {
    out.put(address);
  }

  /** The same for every listener of one dialect. */
  int addressBytes() {
    return addressBytes;
  }

  @Override
  protected synchronized int nextEvent(byte[] event) {
    return FabricLibrary.nextEvent(device, event);
  }

  /** An event points to its endpoint, which must not go while one is being read. */
  synchronized void destroy(FabricEndpoint endpoint) {
    endpoint.destroy();
  }

  @Override
  protected void reject(long request) {
    FabricLibrary.reject(device, request);
  }
}
