package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.PathOptions;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.IpAddresses;
import dev.slipstream.rdma.engine.RdmaSysfs;
import java.net.InetAddress;
import java.util.Optional;

/**
 * The marks of all of a device's connections: {@code struct path} in {@code verbs.h}.
 *
 * @param routesChooseLevel whether a managed connection keeps the service level that InfiniBand's
 *     subnet manager gives it, which on some topologies differs by peer
 */
record VerbsPath(
    int trafficClass,
    int serviceLevel,
    int partitionKey,
    int partitionIndex,
    boolean routesChooseLevel) {
  static final VerbsPath UNMARKED = new VerbsPath(0, 0, 0xffff, 0, false);

  private static final int UNKNOWN = -1;

  /** Takes from the options what they name, and the rest from the host. */
  static VerbsPath of(long device, VerbsPort port, DeviceOptions options) throws RdmaException {
    int[] host = hostDefaults(port, options);
    PathOptions named = options.path();
    int wanted = named.partitionKey().orElse(host[2]);
    int[] key = {UNMARKED.partitionKey};
    int index = VerbsLibrary.findPartition(device, port.number(), wanted, key);
    if (index < 0 && named.partitionKey().isPresent()) {
      throw new NotSupportedException(
          "%s is not in the partition with the key 0x%04x".formatted(port, wanted));
    }
    return new VerbsPath(
        named.trafficClass().orElse(host[0]),
        named.serviceLevel().orElse(host[1]),
        key[0],
        Math.max(0, index),
        port.gidType() == VerbsPort.INFINIBAND && named.serviceLevel().isEmpty());
  }

  /**
   * Only {@code rdma_cm} is sure to know {@code default_roce_tos}. The file of that name is not in
   * a container, and is gone once the tool that set it has cleaned up.
   */
  private static int[] hostDefaults(VerbsPort port, DeviceOptions options) {
    int[] marks = {RdmaSysfs.defaultRoceTos(port.device(), port.number()), 0, UNKNOWN};
    // All InfiniBand ports follow the one with the host's address, or they would not meet.
    Optional<InetAddress> address =
        port.gidType() == VerbsPort.INFINIBAND
            ? options.hostAddress()
            : port.ipAddress(options.hostAddress());
    if (address.isPresent() && RdmaCmLibrary.loadFailure().isEmpty()) {
      RdmaCmLibrary.findOwnPath(
          IpAddresses.toBytes(address.get()), options.path().trafficClass().orElse(UNKNOWN), marks);
    }
    return marks;
  }

  @Override
  public String toString() {
    return "traffic class %d, service level %d, partition key 0x%04x"
        .formatted(trafficClass, serviceLevel, partitionKey);
  }
}
