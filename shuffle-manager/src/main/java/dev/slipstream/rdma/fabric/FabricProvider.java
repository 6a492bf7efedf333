package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Whatever libfabric drives: EFA, verbs, TCP and more. Where a provider has both, connections are
 * preferred to datagrams, since they admit only invited peers and each can be closed alone.
 */
public final class FabricProvider implements RdmaProvider {
  static final String NAME = "fabric";

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public List<DeviceAttributes> list(DeviceOptions options) throws RdmaException {
    try (Search search = new Search()) {
      return search.run(options).stream().map(port -> port.attributes(options)).distinct().toList();
    }
  }

  @Override
  public RdmaDevice open(DeviceOptions options) throws RdmaException {
    try (Search search = new Search()) {
      return new FabricDevice(search.run(options).get(0), options).open(options);
    }
  }

  /** Owns the native lists that its ports point into. */
  private static final class Search implements AutoCloseable {
    private final List<Long> lists = new ArrayList<>();
    private final List<FabricPort> ports = new ArrayList<>();

    List<FabricPort> run(DeviceOptions options) throws RdmaException {
      Optional<ConnectionMode> wanted = options.connection();
      if (wanted.equals(Optional.of(ConnectionMode.MANUAL))) {
        throw new NotSupportedException("libfabric has no manual connections; verbs has");
      }
      FabricLibrary.require();
      if (wanted.orElse(ConnectionMode.MANAGED) == ConnectionMode.MANAGED) {
        // No atomics here: the verbs provider, as of 1.17, adds an operand's address, not its
        // value.
        find(options, ConnectionMode.MANAGED, false);
      }
      if (wanted.orElse(ConnectionMode.DATAGRAM) == ConnectionMode.DATAGRAM) {
        if (options.allowRemoteWrites()) {
          find(options, ConnectionMode.DATAGRAM, true);
        }
        find(options, ConnectionMode.DATAGRAM, false);
      }
      return FabricPort.choose(ports, options);
    }

    private void find(DeviceOptions options, ConnectionMode connection, boolean atomics)
        throws RdmaException {
      long[] list = new long[1];
      int datagram = connection == ConnectionMode.DATAGRAM ? 1 : 0;
      int writes = options.allowRemoteWrites() ? 1 : 0;
      String provider = options.fabricProvider().orElse(null);
      int status = FabricLibrary.findPorts(provider, datagram, writes, atomics ? 1 : 0, list);
      FabricLibrary.check(status, "list libfabric's providers");
      lists.add(list[0]);
      byte[] description = new byte[FabricPort.BYTES];
      for (long info = list[0]; info != 0; ) {
        long next = FabricLibrary.describePort(info, description);
        ports.add(FabricPort.parse(info, connection, description));
        info = next;
      }
    }

    @Override
    public void close() {
      lists.forEach(FabricLibrary::freePorts);
    }
  }
}
