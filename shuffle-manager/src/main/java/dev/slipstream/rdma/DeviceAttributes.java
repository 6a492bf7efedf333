package dev.slipstream.rdma;

import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;

/**
 * A port's features and limits.
 *
 * @param provider {@link RdmaProvider#name}
 * @param device what {@link DeviceOptions#device} would name
 * @param description for the log: the device with its port and GID, or its provider and address
 * @param place where the port is plugged in
 * @param software whether the CPU does a card's work
 * @param targetDrivesProgress whether a peer's read is served only while this side's endpoint is
 *     polled, or waits by {@link EndpointOptions.Waiting#EVENT}
 * @param extensions the {@link ProviderExtension#name}s that its endpoints have
 */
public record DeviceAttributes(
    String provider,
    String device,
    String description,
    PortPlace place,
    ConnectionMode connection,
    boolean software,
    boolean targetDrivesProgress,
    MemoryModel memory,
    DeviceLimits limits,
    Set<String> extensions) {

  /**
   * Which port of which card this is, and what it is connected to.
   *
   * @param card the kernel's name for it
   * @param port what {@link DeviceOptions#port} would name
   * @param gidIndex what {@link DeviceOptions#gidIndex} would name
   * @param network the same for ports that seem to reach the same peers; empty if nothing shows it
   * @param isSubnet whether that is an IP subnet. Separate InfiniBand fabrics often look the same.
   */
  public record PortPlace(
      String card,
      OptionalInt port,
      OptionalInt gidIndex,
      Optional<String> network,
      boolean isSubnet) {}

  /**
   * How peers name memory. {@link MemoryRegion#remote} already takes all this into account.
   *
   * @param virtualAddresses if not, each region's remote addresses start at zero
   * @param randomKeys whether we choose keys, at random; else the provider does, maybe in sequence
   * @param authKey whether the provider demands {@link DeviceOptions#authKey} of peers
   */
  public record MemoryModel(
      boolean virtualAddresses, int keyBits, boolean randomKeys, boolean authKey) {}

  /**
   * The most that a device takes.
   *
   * @param depth of either queue of an endpoint
   * @param pieces in one request's scatter-gather list
   * @param transferBytes in one read or write; a {@link ReadBatch} is split to fit
   * @param sendBytes in one message
   */
  public record DeviceLimits(
      int depth, int pieces, int inlineBytes, int transferBytes, int sendBytes) {}

  public DeviceAttributes {
    extensions = Set.copyOf(extensions);
  }

  /** The same, with a remark in the description. */
  public DeviceAttributes noting(String remark) {
    return new DeviceAttributes(
        provider,
        device,
        description + " (" + remark + ")",
        place,
        connection,
        software,
        targetDrivesProgress,
        memory,
        limits,
        extensions);
  }

  /** Whether a process that was told neither an address nor a key is unable to read a region. */
  public boolean authenticatesPeers() {
    return connection != ConnectionMode.DATAGRAM
        || memory.authKey
        || (memory.randomKeys && memory.keyBits >= Long.SIZE);
  }
}
