package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.engine.IpAddresses;
import dev.slipstream.rdma.engine.NativeDevice;
import dev.slipstream.rdma.engine.PortSelection;
import dev.slipstream.rdma.engine.PosixPolling;
import dev.slipstream.rdma.engine.RdmaSysfs;
import dev.slipstream.rdma.engine.WorkRequestLayout;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.IntStream;

/**
 * One GID of an active port, with the device's limits: {@code struct port} in {@code verbs.c}.
 *
 * @param gid as 32 hexadecimal digits
 * @param mtu as an {@code enum ibv_mtu}
 */
record VerbsPort(
    String device,
    String gid,
    int number,
    int gidIndex,
    int gidType,
    int lid,
    int mtu,
    int maxMessageBytes,
    int initiatorReads,
    int responderReads,
    int maxDepth,
    int maxPieces,
    boolean atomics) {

  static final int INFINIBAND = 0;
  static final int ROCE_V2 = 2;
  static final int GID_BYTES = 16;
  private static final int BYTES = 128;
  private static final int NAME_BYTES = 64;
  private static final int MAX_LISTED = 1024;

  static List<VerbsPort> list() throws RdmaException {
    VerbsLibrary.require();
    byte[] table = new byte[MAX_LISTED * BYTES];
    int count = PosixPolling.check(VerbsLibrary.listPorts(table, MAX_LISTED), "list RDMA devices");
    return IntStream.range(0, count).mapToObj(index -> parse(table, index * BYTES)).toList();
  }

  private static VerbsPort parse(byte[] table, int start) {
    int gidStart = start + NAME_BYTES;
    ByteBuffer in = ByteBuffer.wrap(table).order(ByteOrder.nativeOrder());
    in.position(gidStart + GID_BYTES);
    return new VerbsPort(
        WorkRequestLayout.text(table, start, NAME_BYTES),
        HexFormat.of().formatHex(table, gidStart, gidStart + GID_BYTES),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt() != 0);
  }

  /** The ports that match, those first that peers are most likely to reach. Never empty. */
  static List<VerbsPort> choose(List<VerbsPort> ports, DeviceOptions options) throws RdmaException {
    if (ports.isEmpty()) {
      throw new NotSupportedException(
          "this host has no InfiniBand or RoCE device with an active port");
    }
    Optional<InetAddress> host = options.hostAddress();
    String hostGid = host.map(IpAddresses::toBytes).map(HexFormat.of()::formatHex).orElse("");
    // Ranking asks the kernel for its interfaces, so each port is ranked once.
    Map<VerbsPort, Integer> ranks = new HashMap<>();
    return PortSelection.among(
        ports,
        port ->
            options.device().orElse(port.device).equals(port.device)
                && options.port().orElse(port.number) == port.number
                && options.gidIndex().orElse(port.gidIndex) == port.gidIndex,
        options,
        VerbsPort::isSoftware,
        Comparator.comparing(port -> ranks.computeIfAbsent(port, any -> port.rank(hostGid, host))));
  }

  /** Lower is better. A link-local GID connects, and then reaches nothing beyond its switch. */
  private int rank(String hostGid, Optional<InetAddress> hostAddress) {
    if (gidType == INFINIBAND) {
      return ipAddress(hostAddress).isPresent() ? 0 : 1;
    }
    if (gidType != ROCE_V2 || gid.startsWith("fe80")) {
      return 4;
    }
    // A pod that shares a card may also see the GIDs of its node and of other pods.
    return gid.equals(hostGid) ? 0 : network().isPresent() ? 2 : 3;
  }

  private Optional<String> network() {
    return gidType == INFINIBAND
        ? Optional.of("InfiniBand " + gid.substring(0, GID_BYTES))
        : ipAddress(Optional.empty()).flatMap(IpAddresses::subnetOf);
  }

  boolean isSoftware() {
    return RdmaSysfs.isSoftware(device);
  }

  /** The address at which {@code rdma_cm} would reach this GID, if there is one. */
  Optional<InetAddress> ipAddress(Optional<InetAddress> hostAddress) {
    if (gidType == INFINIBAND) {
      return hostAddress.filter(ip -> RdmaSysfs.isIpOverInfiniband(ip, gid));
    }
    return Optional.of(IpAddresses.fromBytes(HexFormat.of().parseHex(gid), 0))
        .filter(ip -> gidType == ROCE_V2 && !ip.isLinkLocalAddress());
  }

  DeviceAttributes attributes(DeviceOptions options, ConnectionMode connection) {
    return new DeviceAttributes(
        VerbsProvider.NAME,
        device,
        this + ipAddress(options.hostAddress()).map(ip -> " " + ip.getHostAddress()).orElse(""),
        new DeviceAttributes.PortPlace(
            device,
            OptionalInt.of(number),
            OptionalInt.of(gidIndex),
            network(),
            gidType != INFINIBAND),
        connection,
        isSoftware(),
        false,
        new DeviceAttributes.MemoryModel(true, Integer.SIZE, false, false),
        new DeviceAttributes.DeviceLimits(
            Math.min(maxDepth, NativeDevice.MAX_DEPTH),
            Math.min(maxPieces, WorkRequest.MAX_PIECES),
            NativeDevice.MAX_INLINE_BYTES,
            maxMessageBytes,
            maxMessageBytes),
        PortSelection.extensions(options, atomics, true));
  }

  @Override
  public String toString() {
    return device + " port " + number + " GID " + gidIndex;
  }
}
