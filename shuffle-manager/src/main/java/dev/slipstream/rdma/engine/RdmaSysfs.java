package dev.slipstream.rdma.engine;

import java.io.IOException;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.Function;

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

  /** The traffic class that configfs shows for {@code rdma_cm}, or else 0. */
  public static int defaultRoceTos(String device, int port) {
    Path folder = Path.of("/sys/kernel/config/rdma_cm", device, "ports", Integer.toString(port));
    try {
      return Integer.parseInt(Files.readString(folder.resolve("default_roce_tos")).strip());
    } catch (IOException e) {
      return 0;
    }
  }

  /** Whether this process may run on a processor of the card's NUMA node, or that is unknown. */
  public static boolean isNear(String device) {
    try {
      String status = Files.readString(Path.of("/proc/self/status"));
      return overlap(
          status.replaceFirst("(?s).*Cpus_allowed:\\s*(\\S+).*", "$1"),
          Files.readString(fileOf(device, "device/local_cpus")));
    } catch (IOException | NumberFormatException e) {
      return true;
    }
  }

  /** The kernel writes a set of processors as hexadecimal words with commas between. */
  static boolean overlap(String mask, String other) {
    Function<String, BigInteger> bits = text -> new BigInteger(text.strip().replace(",", ""), 16);
    return bits.apply(mask).and(bits.apply(other)).signum() != 0;
  }

  private static Path fileOf(String device, String name) {
    return DEVICES.resolve(device).resolve(name);
  }
}
