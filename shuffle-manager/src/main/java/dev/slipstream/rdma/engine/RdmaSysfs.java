package dev.slipstream.rdma.engine;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** What the kernel says of a verbs device, which both providers can be on. */
public final class RdmaSysfs {
  private static final Path DEVICES = Path.of("/sys/class/infiniband");

  private RdmaSysfs() {}

  /** Whether the kernel lists a device that is not software. It lists EFA too. */
  public static boolean hasCard() {
    String[] names = DEVICES.toFile().list();
    return names != null && !Arrays.stream(names).allMatch(RdmaSysfs::isSoftware);
  }

  /** Soft-RoCE devices can have any name, but unlike a card they have a parent interface. */
  public static boolean isSoftware(String device) {
    return device.startsWith("rxe") || Files.exists(fileOf(device, "parent"));
  }

  /** On iWARP a read lands only in memory that the peer may write. */
  public static boolean isIwarp(String device) {
    try {
      return Files.readString(fileOf(device, "node_type")).contains("RNIC");
    } catch (IOException e) {
      return false;
    }
  }

  /** Whether the address is on that GID's IPoIB interface, whose link address ends in the GID. */
  public static boolean isIpOverInfiniband(InetAddress address, String gid) {
    try {
      NetworkInterface link = NetworkInterface.getByInetAddress(address);
      return link != null
          && Files.readString(Path.of("/sys/class/net", link.getName(), "address"))
              .strip()
              .replace(":", "")
              .endsWith(gid);
    } catch (IOException e) {
      return false;
    }
  }

  private static Path fileOf(String device, String name) {
    return DEVICES.resolve(device).resolve(name);
  }
}
