package dev.slipstream.rdma.link;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.PathOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.verbs.VerbsProvider;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.OptionalInt;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The command's arguments, parsed.
 *
 * @param address where the server listens
 * @param sizes of the reads, in bytes
 * @param duration of each measurement
 * @param device what the user chose of the device
 */
record LinkOptions(
    boolean server,
    InetSocketAddress address,
    List<RdmaProvider> providers,
    DeviceOptions.Builder device,
    List<Integer> sizes,
    Duration duration) {
  static final int MAX_READ_BYTES = 4 << 20;
  static final String USAGE =
      """
      usage: link server ADDRESS [OPTION VALUE]...   serves one client, on this host's ADDRESS
             link client ADDRESS [OPTION VALUE]...   reads from the server at ADDRESS
        --tcp-port         where the two meet; 18600
        --transport        auto, verbs or fabric; auto
        --device, --port, --gid-index, --fabric-provider, --connection
                           as the settings spark.slipstream.rdma.*; chosen by the address
        --traffic-class, --service-level, --partition-key
                           as the settings spark.slipstream.rdma.*; the host's defaults
        --sizes            of the client's reads, up to 4m; 8,512,4k,16k,64k,256k,1m,4m
        --millis           for each of the client's measurements; 500
      """;

  /** Throws an {@link IllegalArgumentException} that names the first bad argument. */
  static LinkOptions parse(List<String> arguments) {
    if (arguments.size() < 2 || !List.of("server", "client").contains(arguments.get(0))) {
      throw new IllegalArgumentException("expected server or client, and an address");
    }
    int tcpPort = 18_600;
    List<RdmaProvider> providers = providers("auto");
    DeviceOptions.Builder device = DeviceOptions.builder().allowSoftware(true);
    List<Integer> sizes = sizes("8,512,4k,16k,64k,256k,1m,4m");
    int millis = 500;
    OptionalInt trafficClass = OptionalInt.empty();
    OptionalInt serviceLevel = OptionalInt.empty();
    OptionalInt partitionKey = OptionalInt.empty();
    for (int index = 2; index < arguments.size(); index += 2) {
      String option = arguments.get(index);
      String typed = index + 1 < arguments.size() ? arguments.get(index + 1) : "";
      String value = typed.strip().toLowerCase(Locale.ROOT);
      try {
        switch (option) {
          case "--tcp-port" -> tcpPort = number(value, 0, 65_535);
          case "--transport" -> providers = providers(value);
          case "--device" -> device.device(typed);
          case "--port" -> device.port(number(value, 1, 255));
          case "--gid-index" -> device.gidIndex(number(value, 0, 255));
          case "--traffic-class" -> trafficClass = OptionalInt.of(number(value, 0, 255));
          case "--service-level" -> serviceLevel = OptionalInt.of(number(value, 0, 15));
          case "--partition-key" -> partitionKey = OptionalInt.of(partitionKey(value));
          case "--fabric-provider" -> device.fabricProvider(value);
          case "--connection" -> device.connection(connection(value));
          case "--sizes" -> sizes = sizes(value);
          case "--millis" -> millis = number(value, 1, 60_000);
          default -> throw new IllegalArgumentException("there is no such option");
        }
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(option + " " + typed + ": " + e.getMessage(), e);
      }
    }
    device.path(new PathOptions(trafficClass, serviceLevel, partitionKey));
    InetSocketAddress address = new InetSocketAddress(arguments.get(1), tcpPort);
    if (address.isUnresolved()) {
      throw new IllegalArgumentException("no host is called " + arguments.get(1));
    }
    boolean server = arguments.get(0).equals("server");
    return new LinkOptions(server, address, providers, device, sizes, Duration.ofMillis(millis));
  }

  private static int number(String text, int least, int most) {
    long number = text.matches("\\d{1,18}") ? Long.parseLong(text) : -1;
    if (number < least || number > most) {
      throw new IllegalArgumentException("expected a whole number from " + least + " to " + most);
    }
    return (int) number;
  }

  /** Digits alone could be meant as decimal or as hexadecimal. */
  private static int partitionKey(String text) {
    if (!text.matches("0x\\p{XDigit}{1,4}") || (Integer.decode(text) & 0x7fff) == 0) {
      throw new IllegalArgumentException("expected a partition key in hexadecimal, such as 0x8001");
    }
    return Integer.decode(text);
  }

  private static List<RdmaProvider> providers(String name) {
    return switch (name) {
      case "auto" -> List.of(new VerbsProvider(), new FabricProvider());
      case "verbs" -> List.of(new VerbsProvider());
      case "fabric" -> List.of(new FabricProvider());
      default -> throw new IllegalArgumentException("expected auto, verbs or fabric");
    };
  }

  private static ConnectionMode connection(String name) {
    return Stream.of(ConnectionMode.values())
        .filter(connection -> connection.name().equalsIgnoreCase(name))
        .findAny()
        .orElseThrow(() -> new IllegalArgumentException("expected managed, manual or datagram"));
  }

  private static List<Integer> sizes(String list) {
    return Pattern.compile(",").splitAsStream(list).map(size -> size(size.strip())).toList();
  }

  private static int size(String text) {
    int shift = text.endsWith("k") ? 10 : text.endsWith("m") ? 20 : 0;
    String digits = text.substring(0, text.length() - Integer.signum(shift));
    return number(digits, 1, MAX_READ_BYTES >> shift) << shift;
  }

  /** Opens the first provider's device that works, for the address by which the peer is reached. */
  RdmaDevice open(InetAddress localAddress, PrintWriter out) throws RdmaException {
    for (RdmaProvider provider : providers) {
      try {
        RdmaDevice opened = provider.open(device.hostAddress(localAddress).build());
        out.println("Using " + provider.name() + " on " + opened.attributes().description());
        return opened;
      } catch (RdmaException e) {
        out.println("Not " + provider.name() + ": " + e.getMessage());
      }
    }
    throw new RdmaException("there is no RDMA device to use");
  }
}
