package dev.slipstream.rdma.engine;

import java.math.BigInteger;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Stream;

/** IP addresses as 16 bytes, IPv4 ones mapped, which is how RoCE's GIDs and our C hold them. */
public final class IpAddresses {
  public static final int BYTES = 16;

  private IpAddresses() {}

  public static byte[] toBytes(InetAddress address) {
    byte[] raw = address.getAddress();
    return raw.length == BYTES
        ? raw
        : ByteBuffer.allocate(BYTES).putInt(8, 0xffff).put(12, raw).array();
  }

  /** The subnet of an address, if one of this process's network interfaces has it. */
  public static Optional<String> subnetOf(InetAddress address) {
    try {
      return Stream.ofNullable(NetworkInterface.getByInetAddress(address))
          .flatMap(link -> link.getInterfaceAddresses().stream())
          .filter(own -> own.getAddress().equals(address))
          .findAny()
          .map(own -> subnet(address.getAddress(), own.getNetworkPrefixLength()));
    } catch (SocketException e) {
      return Optional.empty();
    }
  }

  private static String subnet(byte[] address, int prefixBits) {
    int hostBits = Byte.SIZE * address.length - prefixBits;
    return new BigInteger(1, address).shiftRight(hostBits).toString(16) + "/" + prefixBits;
  }

  public static InetAddress fromBytes(byte[] bytes, int start) {
    try {
      return InetAddress.getByAddress(Arrays.copyOfRange(bytes, start, start + BYTES));
    } catch (UnknownHostException e) {
      throw new AssertionError("16 bytes are an address", e);
    }
  }
}
