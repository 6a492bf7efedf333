package dev.slipstream.rdma.verbs;

import dev.slipstream.rdma.RdmaException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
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
    int maxDepth) {

  static final int INFINIBAND = 0;
  static final int ROCE_V2 = 2;
  static final int GID_BYTES = 16;
  private static final int BYTES = 120;
  private static final int NAME_BYTES = 64;
  private static final int MAX_LISTED = 1024;

  static List<VerbsPort> list() throws RdmaException {
    VerbsLibrary.require();
    byte[] table = new byte[MAX_LISTED * BYTES];
    int count = VerbsLibrary.check(VerbsLibrary.listPorts(table, MAX_LISTED), "list RDMA devices");
    return IntStream.range(0, count).mapToObj(index -> parse(table, index * BYTES)).toList();
  }

  private static VerbsPort parse(byte[] table, int start) {
    int gidStart = start + NAME_BYTES;
    ByteBuffer in = ByteBuffer.wrap(table).order(ByteOrder.nativeOrder());
    in.position(gidStart + GID_BYTES);
    return new VerbsPort(
        new String(table, start, NAME_BYTES, StandardCharsets.UTF_8).replace("\0", ""),
        HexFormat.of().formatHex(table, gidStart, gidStart + GID_BYTES),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt(),
        in.getInt());
  }

  /** Picks the port that peers are most likely to reach. */
  static VerbsPort choose(List<VerbsPort> ports, byte[] hostAddress, boolean allowSoftware)
      throws RdmaException {
    if (ports.isEmpty()) {
      throw new RdmaException("this host has no InfiniBand or RoCE device with an active port");
    }
    String hostGid =
        (hostAddress.length == GID_BYTES ? "" : "00000000000000000000ffff")
            + HexFormat.of().formatHex(hostAddress);
    return ports.stream()
        .filter(port -> allowSoftware || !port.isSoftware())
        .min(Comparator.comparing(VerbsPort::isSoftware).thenComparing(port -> port.rank(hostGid)))
        .orElseThrow(
            () ->
                new RdmaException(
                    ports.get(0).device + " is a software device, and those are not allowed"));
  }

  /** Lower is better. A link-local GID connects, and then reaches nothing beyond its switch. */
  private int rank(String hostGid) {
    if (gidType == ROCE_V2 && gid.equals(hostGid)) {
      return 0;
    }
    if (gidType == INFINIBAND) {
      return 1;
    }
    return gidType == ROCE_V2 && !gid.startsWith("fe80") ? 2 : 3;
  }

  /** Soft-RoCE devices can have any name, but unlike a card they have a parent interface. */
  boolean isSoftware() {
    return device.startsWith("rxe")
        || Files.exists(Path.of("/sys/class/infiniband", device, "parent"));
  }

  @Override
  public String toString() {
    return device + " port " + number + " GID " + gidIndex;
  }
}
