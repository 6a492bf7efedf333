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
import java.util.Set;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RdmaDeviceSelectorTest {
  private final List<String> closed = new ArrayList<>();

  /** Of its devices, "open" has keys that can be guessed, and "broken" cannot read. */
  private final class Mixed implements RdmaProvider {
    private final Map<String, DeviceAttributes> devices = new LinkedHashMap<>();

    Mixed(String... names) {
      for (String name : names) {
        DeviceAttributes.MemoryModel keys =
            new DeviceAttributes.MemoryModel(false, 32, !name.equals("open"), false);
        ConnectionMode connection =
            name.equals("open") ? ConnectionMode.DATAGRAM : ConnectionMode.MANAGED;
        devices.put(
            name,
            new DeviceAttributes(
                "fabric", name, name, connection, false, false, keys, null, Set.of()));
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
      RdmaDevice real = assertDoesNotThrow(RdmaDeviceSelectorTest::realDevice);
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
        new RdmaDeviceSelector(Settings.from(conf), "127.0.0.1", secret).open(new Mixed(listed))) {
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
        .hasMessageContainingAll("spark.authenticate is set, and open has", "no queue pairs");
  }
}
