package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RdmaDeviceSelectorTest {
  /** Claims on a port are the whole host's, where another JVM may have run these tests. */
  private static final OptionalInt PORT = OptionalInt.of((int) ProcessHandle.current().pid());

  private final List<String> closed = new ArrayList<>();

  private Predicate<String> isNear = card -> true;
  private boolean encrypted;
  private boolean isSubnet;

  /**
   * Of its devices, "open" has keys that can be guessed, "broken" cannot read, and "cut1" cannot
   * reach the others. Those that end in a digit seem to be on one network.
   */
  private final class Mixed implements RdmaProvider {
    private final Map<String, DeviceAttributes> devices = new LinkedHashMap<>();

    Mixed(String... names) {
      for (String name : names) {
        DeviceAttributes.MemoryModel keys =
            new DeviceAttributes.MemoryModel(false, 32, !name.equals("open"), false);
        ConnectionMode connection =
            name.equals("open") ? ConnectionMode.DATAGRAM : ConnectionMode.MANAGED;
        String network = name.matches(".*\\d") ? "shared" : name;
        var place =
            new DeviceAttributes.PortPlace(
                name, PORT, OptionalInt.empty(), Optional.of(network), isSubnet);
        devices.put(
            name,
            new DeviceAttributes(
                "fabric", name, name, place, connection, false, false, keys, null, Set.of()));
      }
    }

    @Override
    public String name() {
      return "fabric";
    }

    @Override
    public List<DeviceAttributes> list(DeviceOptions options) {
      return devices.values().stream()
          .filter(each -> options.device().orElse(each.device()).equals(each.device()))
          .toList();
    }

    @Override
    public RdmaDevice open(DeviceOptions options) throws RdmaException {
      String name = options.device().orElseThrow();
      RdmaDevice real =
          assertDoesNotThrow(
              () ->
                  name.equals("cut1")
                      ? LoopbackEndpoints.overTcp(ConnectionMode.DATAGRAM)
                      : realDevice());
      InvocationHandler changed =
          (proxy, method, arguments) -> {
            if (method.getName().equals("close")) {
              closed.add(name);
            }
            if (method.getName().equals("createEndpoint") && name.equals("broken")) {
              throw new RdmaException("broken has no queue pairs");
            }
            return method.getName().equals("attributes")
                ? devices.get(name)
                : method.invoke(real, arguments);
          };
      return (RdmaDevice)
          Proxy.newProxyInstance(
              getClass().getClassLoader(), new Class<?>[] {RdmaDevice.class}, changed);
    }
  }

  private static RdmaDevice realDevice() throws IOException {
    return LoopbackEndpoints.overTcp(ConnectionMode.MANAGED);
  }

  @BeforeAll
  static void needsLibfabric() throws IOException {
    realDevice().close();
  }

  private String choose(String secret, String device, String... listed) throws IOException {
    SparkConf conf =
        new SparkConf(false).set(RdmaSettings.DEVICE, device).set(Settings.PEER_TIMEOUT, "60s");
    try (RdmaDevice chosen =
        new RdmaDeviceSelector(Settings.from(conf), "127.0.0.1", secret, encrypted, isNear)
            .open(new Mixed(listed))) {
      return chosen.attributes().device();
    }
  }

  @Test
  void takesTheFirstDeviceThatReadsUnlessOneIsNamed() throws IOException {
    assertThat(choose(null, "", "broken", "open", "sound")).isEqualTo("open");
    assertThat(closed).containsExactly("broken", "open");
    assertThat(choose(null, "sound", "broken", "open", "sound")).isEqualTo("sound");
  }

  @Test
  void withAuthenticationPassesOverADeviceThatStrangersCouldRead() throws IOException {
    assertThat(choose("secret", "", "open", "sound")).isEqualTo("sound");
    assertThatThrownBy(() -> choose("secret", "", "open", "broken"))
        .hasMessageContainingAll(
            "spark.authenticate is set, and on open",
            "spark.io.encryption.enabled=true",
            "no queue pairs");

    encrypted = true;
    assertThat(choose("secret", "", "open", "sound")).isEqualTo("open");
  }

  /** This process holds its last claim while it makes the next, as another executor would. */
  private List<String> chooseTwice(String device, String... listed) throws IOException {
    return List.of(choose(null, device, listed), choose(null, device, listed));
  }

  @Test
  void executorsSpreadOverThePortsOfTheBestOnesNetwork() throws IOException {
    assertThat(chooseTwice("", "card0", "other", "card1"))
        .containsExactlyInAnyOrder("card0", "card1");
    assertThat(chooseTwice("", "other", "card0", "card1")).containsOnly("other");
    assertThat(chooseTwice("card1", "card0", "card1")).containsOnly("card1");
  }

  @Test
  void aPortThatDoesNotReachTheBestIsUsedOnlyIfItIsListedOrInItsSubnet() throws IOException {
    assertThat(chooseTwice("", "card0", "cut1")).containsOnly("card0");
    assertThat(chooseTwice("other, absent, cut1", "card0", "other", "cut1"))
        .containsExactlyInAnyOrder("other", "cut1");

    isSubnet = true;
    assertThat(chooseTwice("", "card0", "cut1")).containsExactlyInAnyOrder("card0", "cut1");
  }

  @Test
  void cardsOnTheExecutorsNumaNodeComeFirst() throws IOException {
    isNear = Set.of("card1", "card2", "other")::contains;
    assertThat(chooseTwice("", "card0", "other", "card1", "card2", "card3"))
        .containsExactlyInAnyOrder("card1", "card2");

    isNear = "other"::equals;
    assertThat(chooseTwice("", "card0", "other", "card1"))
        .containsExactlyInAnyOrder("card0", "card1");
  }
}
