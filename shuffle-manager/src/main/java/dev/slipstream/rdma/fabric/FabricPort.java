package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.PathOptions;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.engine.IpAddresses;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.engine.PortSelection;
import dev.slipstream.rdma.engine.RdmaSysfs;
import dev.slipstream.rdma.engine.WorkRequestLayout;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.regex.Pattern;

/**
 * One way into a fabric: {@code struct port} in {@code fabric_device.c}.
 *
 * @param info the {@code fi_info}, valid as long as the list that it came from
 * @param provider the core provider, then any that is layered on it, as in {@code tcp;ofi_rxm}
 */
record FabricPort(
    long info,
    ConnectionMode connection,
    String provider,
    String domain,
    Optional<InetAddress> address,
    int features,
    int keyBytes,
    int maxPieces,
    int maxInlineBytes,
    int maxMessageBytes,
    int maxReceives) {
  static final int BYTES = 168;
  static final int HAS_IP = 1;
  static final int HAS_VIRTUAL_ADDRESSES = 2;
  static final int HAS_PROVIDER_KEYS = 4;
  static final int HAS_AUTH_KEY = 8;
  static final int HAS_ATOMICS = 16;
  static final int HAS_IMMEDIATE = 32;

  private static final int NAME_BYTES = 64;

  /** Past this, providers have the receiver read the sender's buffer, which must stay hidden. */
  private static final int MAX_DATAGRAM_BYTES = 8192;

  private static final List<String> SOFTWARE = List.of("tcp", "net");

  /**
   * For one host only, or with threads or signal handlers of their own, or over plain datagrams.
   */
  private static final Pattern UNFIT = Pattern.compile("shm|sm2|sockets|lnx|.*ofi_(rxd|mrail).*");

  static FabricPort parse(long info, ConnectionMode connection, byte[] bytes) {
    ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    int features = in.position(2 * NAME_BYTES + IpAddresses.BYTES).getInt();
    return new FabricPort(
        info,
        connection,
        WorkRequestLayout.text(bytes, 0, NAME_BYTES),
        WorkRequestLayout.text(bytes, NAME_BYTES, NAME_BYTES),
        Optional.of(IpAddresses.fromBytes(bytes, 2 * NAME_BYTES))
            .filter(ip -> (features & HAS_IP) != 0),
        features,
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt());
  }

  /** The ports that match, those first that peers are most likely to reach. Never empty. */
  static List<FabricPort> choose(List<FabricPort> ports, DeviceOptions options)
      throws RdmaException {
    List<FabricPort> fit = ports.stream().filter(FabricPort::isFit).toList();
    if (fit.isEmpty()) {
      throw new NotSupportedException(
          "libfabric has no provider"
              + options.fabricProvider().map(name -> " named " + name).orElse("")
              + " that can do remote reads here"
              + options.connection().map(kind -> " on " + kind + " endpoints").orElse(""));
    }
    return PortSelection.among(
        fit,
        port -> options.device().map(port.domain::equals).orElse(true),
        options,
        FabricPort::isSoftware,
        Comparator.comparing((FabricPort port) -> port.rank(options.hostAddress()))
            .thenComparing(port -> SOFTWARE.indexOf(port.core()))
            .thenComparing(FabricPort::connection)
            // Or asking for atomics would bring in a layer, which devices without cannot meet.
            .thenComparing(port -> !port.provider.equals(port.core())));
  }

  private boolean isFit() {
    // It also lists each port by its GID, at which it can neither listen nor connect on RoCE.
    boolean badVerbs =
        core().equals("verbs")
            && (address.isEmpty() || domain.endsWith("-xrc") || RdmaSysfs.isIwarp(domain));
    // Only over tcp are RxM's receives shared. Elsewhere it reposts to a connection that it has
    // freed.
    boolean badRxm = provider.endsWith(";ofi_rxm") && !core().equals("tcp");
    return has(HAS_IMMEDIATE) && !UNFIT.matcher(provider).matches() && !badVerbs && !badRxm;
  }

  /** Lower is better. A fabric with no IP, such as EFA, can be matched to no address. */
  private int rank(Optional<InetAddress> hostAddress) {
    if (address.isEmpty()) {
      return 1;
    }
    InetAddress ip = address.get();
    if (address.equals(hostAddress)) {
      return 0;
    }
    return ip.isLinkLocalAddress() ? 6 : (ip.isLoopbackAddress() ? 4 : 2) + (isIpv6() ? 1 : 0);
  }

  private boolean isIpv6() {
    return address.filter(Inet6Address.class::isInstance).isPresent();
  }

  private String core() {
    return provider.replaceAll(";.*", "");
  }

  private boolean isEfa() {
    return core().equals("efa");
  }

  boolean has(int feature) {
    return (features & feature) != 0;
  }

  boolean isSoftware() {
    // Others, such as psm3 and ucx, may be on a card or on plain TCP.
    return core().equals("verbs") ? RdmaSysfs.isSoftware(domain) : !isEfa();
  }

  /**
   * From 2.5 EFA has a descriptor, but only a blocking read takes its events. After the first one
   * it would stay readable for ever.
   */
  boolean announcesCompletions() {
    return !isEfa();
  }

  /** EFA numbers the messages between two addresses, and a side that forgot would start again. */
  boolean mayForgetPeers() {
    return !isEfa();
  }

  /** Its verbs provider would send in another class or partition than the user has named. */
  void requireSupportFor(PathOptions path) throws NotSupportedException {
    if (core().equals("verbs") && !path.equals(PathOptions.HOST_DEFAULTS)) {
      throw new NotSupportedException(
          this + " cannot set a traffic class, service level or partition key; verbs can");
    }
  }

  private DeviceAttributes.PortPlace place() {
    Optional<String> network =
        isEfa() ? Optional.of("EFA") : address.flatMap(IpAddresses::subnetOf);
    return new DeviceAttributes.PortPlace(
        domain.replaceFirst("-rdm$", ""),
        OptionalInt.empty(),
        OptionalInt.empty(),
        network.map(name -> dialect() + " " + name),
        address.isPresent());
  }

  String dialect() {
    return "fabric " + provider + " " + connection + (isIpv6() ? " IPv6" : "");
  }

  DeviceAttributes attributes(DeviceOptions options) {
    boolean datagram = connection == ConnectionMode.DATAGRAM;
    return new DeviceAttributes(
        FabricProvider.NAME,
        domain,
        toString(),
        place(),
        connection,
        isSoftware(),
        datagram || !provider.equals("verbs"),
        new DeviceAttributes.MemoryModel(
            has(HAS_VIRTUAL_ADDRESSES),
            Byte.SIZE * keyBytes,
            !has(HAS_PROVIDER_KEYS),
            has(HAS_AUTH_KEY) && options.authKey().isPresent()),
        new DeviceAttributes.DeviceLimits(
            datagram ? Math.min(maxReceives, NativeDevice.MAX_DEPTH) : NativeDevice.MAX_DEPTH,
            Math.min(maxPieces, WorkRequest.MAX_PIECES),
            Math.min(maxInlineBytes, NativeDevice.MAX_INLINE_BYTES),
            maxMessageBytes,
            datagram ? Math.min(maxMessageBytes, MAX_DATAGRAM_BYTES) : maxMessageBytes),
        // Datagram endpoints share their completions, and that of a write does not say whose it is.
        PortSelection.extensions(options, has(HAS_ATOMICS), !datagram));
  }

  @Override
  public String toString() {
    return "libfabric %s on %s%s"
        .formatted(provider, domain, address.map(ip -> " " + ip.getHostAddress()).orElse(""));
  }
}
