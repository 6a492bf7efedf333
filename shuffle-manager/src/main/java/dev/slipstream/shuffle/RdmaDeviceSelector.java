package dev.slipstream.shuffle;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.PathOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.engine.PortClaim;
import dev.slipstream.rdma.verbs.VerbsProvider;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import org.apache.commons.codec.digest.DigestUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the port that an executor will use. The best is the first of a provider's that protects
 * what the user asked, and on which a read works. A host's executors spread over all that are as
 * good.
 *
 * @param secret Spark's, if {@code spark.authenticate} is set
 * @param encrypted whether map output is, wherever it lies
 * @param isNear whether a card is on a NUMA node that this executor runs on
 */
record RdmaDeviceSelector(
    Settings settings,
    String hostname,
    @Nullable String secret,
    boolean encrypted,
    Predicate<String> isNear) {
  private static final Logger LOG = LoggerFactory.getLogger(RdmaDeviceSelector.class);

  /** A process runs one executor at a time, so its claim lasts until the next or its end. */
  private static final AtomicReference<PortClaim> CLAIM = new AtomicReference<>();

  RdmaDevice open(RdmaProvider provider) throws IOException {
    List<String> reasons = new ArrayList<>();
    List<DeviceAttributes> ports = list(provider, reasons);
    for (DeviceAttributes best : ports) {
      RdmaDevice device;
      try {
        device = open(provider, best, null);
      } catch (IOException e) {
        reasons.add(String.valueOf(e.getMessage()));
        continue;
      }
      reasons.forEach(reason -> LOG.warn("Passing over an RDMA device: {}", reason));
      return spread(provider, ports.subList(ports.indexOf(best), ports.size()), device);
    }
    throw new IOException(String.join("; ", reasons));
  }

  /** Each port once, at its best address, and the best first. */
  private List<DeviceAttributes> list(RdmaProvider provider, List<String> reasons)
      throws IOException {
    List<String> named = settings.rdma().devices();
    List<DeviceAttributes> listed = new ArrayList<>();
    if (named.isEmpty()) {
      listed.addAll(provider.list(options(provider).build()));
    }
    for (String name : named) {
      try {
        listed.addAll(provider.list(options(provider).device(name).build()));
      } catch (RdmaException e) {
        reasons.add(String.valueOf(e.getMessage()));
      }
    }
    Set<String> seen = new HashSet<>();
    return listed.stream().filter(port -> seen.add(nameOf(port))).toList();
  }

  private static String nameOf(DeviceAttributes port) {
    return port.device() + " " + port.place().port().orElse(1);
  }

  /** Returns the open device of the first port, or closes it and returns another's. */
  private RdmaDevice spread(
      RdmaProvider provider, List<DeviceAttributes> ports, RdmaDevice opened) {
    DeviceAttributes best = ports.get(0);
    boolean vouchedFor = settings.rdma().devices().size() > 1;
    List<DeviceAttributes> alike =
        ports.stream().filter(port -> vouchedFor || seemAlike(port, best)).toList();
    List<DeviceAttributes> near =
        alike.stream().filter(port -> isNear.test(port.place().card())).toList();
    List<DeviceAttributes> choice = near.isEmpty() ? alike : near;
    try {
      DeviceAttributes chosen = alike.size() < 2 ? best : claim(choice);
      if (chosen.equals(best)) {
        return opened;
      }
      // Peers may be on their best port, so only one that reaches ours is known to reach them. Two
      // RoCE cards of one host often cannot reach each other, but there the subnet settles it.
      boolean reaches = vouchedFor || chosen.place().isSubnet();
      RdmaDevice other = open(provider, chosen, reaches ? null : opened);
      opened.close();
      return other;
    } catch (IOException | RuntimeException e) {
      LOG.warn("Staying on {}, since another port failed: {}", best.description(), e.getMessage());
      return opened;
    }
  }

  private static boolean seemAlike(DeviceAttributes port, DeviceAttributes best) {
    return best.place().network().isPresent()
        && port.place().network().equals(best.place().network())
        && port.software() == best.software();
  }

  private static DeviceAttributes claim(List<DeviceAttributes> ports) throws RdmaException {
    PortClaim claim = PortClaim.leastUsed(ports.stream().map(RdmaDeviceSelector::nameOf).toList());
    Optional.ofNullable(CLAIM.getAndSet(claim)).ifPresent(PortClaim::close);
    return ports.get(claim.index());
  }

  private DeviceOptions.Builder options(RdmaProvider provider) throws IOException {
    RdmaSettings rdma = settings.rdma();
    DeviceOptions.Builder options =
        DeviceOptions.builder()
            .hostAddress(InetAddress.getAllByName(hostname)[0])
            .allowSoftware(rdma.allowSoftwareDevices() || settings.transport().isDemand());
    options.path(new PathOptions(rdma.trafficClass(), rdma.serviceLevel(), rdma.partitionKey()));
    rdma.port().ifPresent(options::port);
    rdma.gidIndex().ifPresent(options::gidIndex);
    rdma.fabricProvider().ifPresent(options::fabricProvider);
    if (rdma.connection() != RdmaSettings.ConnectionChoice.AUTO) {
      options.connection(ConnectionMode.valueOf(rdma.connection().name()));
    } else if (provider instanceof VerbsProvider) {
      // Spark's channel is there to swap addresses on, and then no connection depends on rdma_cm.
      // On Soft-RoCE, rdma_cm made no new connection for over a minute after a link came back,
      // while manual ones recovered at once. The cause is unknown.
      options.connection(ConnectionMode.MANUAL);
    }
    if (secret != null) {
      // A provider may send its key in the clear, so it must not lead back to the secret.
      options.authKey(DigestUtils.sha256("slipstream rdma " + secret));
    }
    return options;
  }

  /** Opens a port that can read the memory of {@code peer}, or if that is null, its own. */
  private RdmaDevice open(RdmaProvider provider, DeviceAttributes port, @Nullable RdmaDevice peer)
      throws IOException {
    DeviceOptions.Builder options = options(provider).device(port.device());
    port.place().port().ifPresent(options::port);
    port.place().gidIndex().ifPresent(options::gidIndex);
    RdmaDevice device = provider.open(options.build());
    try {
      if (secret != null && !encrypted && !device.attributes().authenticatesPeers()) {
        throw new IOException(
            "spark.authenticate is set, and on "
                + device.attributes().description()
                + " a stranger could guess the keys to map output;"
                + " with spark.io.encryption.enabled=true it can be used");
      }
      proveRead(device, peer != null ? peer : device);
      return device;
    } catch (IOException | RuntimeException e) {
      device.close();
      throw e;
    }
  }

  private void proveRead(RdmaDevice device, RdmaDevice peer) throws IOException {
    Duration timeout = settings.peerTimeout();
    int bytes = ArenaAccess.PROOF_BYTES;
    long pattern = System.nanoTime() | 1;
    try (BufferPool sources = new BufferPool(peer, 1, bytes, MemoryRegion.Access.REMOTE_READ);
        BufferPool targets = new BufferPool(device, 1, bytes, MemoryRegion.Access.LOCAL_WRITE);
        BufferPool.PooledBuffer source = Objects.requireNonNull(sources.tryLease());
        BufferPool.PooledBuffer target = Objects.requireNonNull(targets.tryLease());
        RdmaEndpoint owner = peer.createEndpoint(EndpointOptions.depths(1, 0));
        RdmaEndpoint reader = device.createEndpoint(EndpointOptions.depths(1, 0))) {
      source.bytes().putLong(bytes - Long.BYTES, pattern);
      reader.connect(owner.accept(reader.offer()), timeout);
      reader.await(
          reader.post(new WorkRequest().read(source.remote(), 0).local(target, 0, bytes)), timeout);
      if (!target.bytes().equals(source.bytes())) {
        throw new IOException(
            "a read on " + device.attributes().description() + " gave other bytes");
      }
    }
  }

  @Override
  public String toString() {
    return "the RDMA devices of " + hostname;
  }
}
