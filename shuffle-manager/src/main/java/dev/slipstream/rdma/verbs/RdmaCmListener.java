package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.ConnectionListener;
import dev.slipstream.rdma.engine.IpAddresses;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.engine.PosixPolling;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Optional;

/** A device's {@code rdma_cm} listener, whose event channel its own calls use too. */
final class RdmaCmListener extends ConnectionListener {
  private final InetAddress address;
  private final long handle;
  private final int tcpPort;

  /** Throws, with the reason, where the port cannot use {@code rdma_cm}. */
  RdmaCmListener(NativeDevice device, VerbsPort port, DeviceOptions options) throws RdmaException {
    super(device);
    address =
        port.ipAddress(options.hostAddress())
            .orElseThrow(
                () -> new NotSupportedException(port + " has no IP address, which rdma_cm needs"));
    Optional<String> missing = RdmaCmLibrary.loadFailure();
    if (missing.isPresent()) {
      throw new NotSupportedException(missing.get());
    }
    long[] result = new long[3];
    PosixPolling.check(
        RdmaCmLibrary.listen(IpAddresses.toBytes(address), port.device(), port.number(), result),
        "listen with rdma_cm on " + address.getHostAddress() + " of " + port);
    handle = result[0];
    tcpPort = (int) result[2];
    try {
      watch((int) result[1]);
    } catch (RdmaException e) {
      close();
      throw e;
    }
  }

  void writeAddress(ByteBuffer out) {
    out.put(IpAddresses.toBytes(address)).putShort((short) tcpPort);
  }

  /** Begins a call, and returns its id. */
  long resolve(int endpoint, InetAddress peer, int peerPort) throws RdmaException {
    long[] id = new long[1];
    byte[] ownIp = IpAddresses.toBytes(address);
    PosixPolling.check(
        RdmaCmLibrary.resolveAddress(
            handle, endpoint, ownIp, IpAddresses.toBytes(peer), peerPort, id),
        "find a route from " + address.getHostAddress() + " to " + peer.getHostAddress());
    return id[0];
  }

  @Override
  protected int nextEvent(byte[] event) {
    return RdmaCmLibrary.nextEvent(handle, event);
  }

  @Override
  protected void reject(long request) {
    RdmaCmLibrary.reject(request);
  }

  void close() {
    RdmaCmLibrary.stopListening(handle);
  }
}
