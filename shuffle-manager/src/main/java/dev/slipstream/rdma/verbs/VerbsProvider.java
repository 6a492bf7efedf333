package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import java.util.List;
import java.util.Optional;

/**
 * InfiniBand and RoCE through rdma-core. It needs libibverbs, and uses librdmacm if that is there.
 */
public final class VerbsProvider implements RdmaProvider {
  static final String NAME = "verbs";

  @Override
  public String name() {
    return NAME;
  }

  /** A port that is listed as managed may still open as manual, and then says why. */
  @Override
  public List<DeviceAttributes> list(DeviceOptions options) throws RdmaException {
    return matching(options).stream().map(port -> describe(port, options)).toList();
  }

  private static DeviceAttributes describe(VerbsPort port, DeviceOptions options) {
    return port.attributes(options, options.connection().orElseGet(() -> likely(port, options)));
  }

  private static ConnectionMode likely(VerbsPort port, DeviceOptions options) {
    return port.ipAddress(options.hostAddress()).isPresent()
            && RdmaCmLibrary.loadFailure().isEmpty()
        ? ConnectionMode.MANAGED
        : ConnectionMode.MANUAL;
  }

  @Override
  public RdmaDevice open(DeviceOptions options) throws RdmaException {
    return new VerbsDevice(matching(options).get(0), options).open(options);
  }

  private static List<VerbsPort> matching(DeviceOptions options) throws RdmaException {
    if (options.connection().equals(Optional.of(ConnectionMode.DATAGRAM))) {
      throw new NotSupportedException("verbs has no reliable datagrams; libfabric has");
    }
    return VerbsPort.choose(VerbsPort.list(), options);
  }
}
