package dev.slipstream.rdma.fabric;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.PathOptions;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

class FabricPortTest {
  private static FabricPort port(
      String provider, String ip, ConnectionMode connection, int features) throws IOException {
    Optional<InetAddress> address =
        ip.isEmpty() ? Optional.empty() : Optional.of(InetAddress.getByName(ip));
    return new FabricPort(
        0,
        connection,
        provider,
        "card",
        address,
        features | FabricPort.HAS_IMMEDIATE,
        8,
        4,
        64,
        1 << 30,
        1024);
  }

  @Test
  void prefersHardwareThenTheHostsAddressThenConnections() throws IOException {
    List<FabricPort> bestFirst =
        List.of(
            port("verbs", "192.0.2.1", ConnectionMode.MANAGED, 0),
            port("efa", "", ConnectionMode.DATAGRAM, 0),
            port("verbs", "192.0.2.9", ConnectionMode.MANAGED, 0),
            port("tcp", "192.0.2.1", ConnectionMode.MANAGED, 0),
            port("tcp;ofi_rxm", "192.0.2.1", ConnectionMode.DATAGRAM, 0),
            port("net", "192.0.2.1", ConnectionMode.MANAGED, 0),
            port("tcp", "192.0.2.9", ConnectionMode.MANAGED, 0),
            port("tcp", "2001:db8::1", ConnectionMode.MANAGED, 0),
            port("tcp", "127.0.0.1", ConnectionMode.MANAGED, 0),
            port("tcp", "fe80::1", ConnectionMode.MANAGED, 0));
    List<FabricPort> all = new ArrayList<>(bestFirst);
    all.add(port("verbs", "", ConnectionMode.MANAGED, 0));
    all.add(port("verbs;ofi_rxm", "192.0.2.1", ConnectionMode.DATAGRAM, 0));
    all.add(port("net;ofi_rxm", "192.0.2.1", ConnectionMode.DATAGRAM, 0));
    all.add(port("shm", "", ConnectionMode.DATAGRAM, 0));
    all.add(port("udp;ofi_rxd", "192.0.2.1", ConnectionMode.DATAGRAM, 0));
    Collections.reverse(all);
    DeviceOptions.Builder options =
        DeviceOptions.builder().hostAddress(InetAddress.getByName("192.0.2.1"));
    assertThat(FabricPort.choose(all, options.build())).isEqualTo(bestFirst.subList(0, 3));
    assertThat(FabricPort.choose(all, options.allowSoftware(true).build())).isEqualTo(bestFirst);
  }

  @Test
  void efaIsPolledAndVerbsRefusesMarksThatItCannotSet() throws IOException {
    FabricPort efa = port("efa", "", ConnectionMode.DATAGRAM, 0);
    FabricPort verbs = port("verbs", "192.0.2.1", ConnectionMode.MANAGED, 0);
    PathOptions lossless =
        new PathOptions(OptionalInt.of(106), OptionalInt.empty(), OptionalInt.empty());

    assertThat(efa.announcesCompletions()).isFalse();
    assertThat(efa.mayForgetPeers()).isFalse();
    assertThat(verbs.announcesCompletions()).isTrue();
    efa.requireSupportFor(lossless);
    verbs.requireSupportFor(PathOptions.HOST_DEFAULTS);
    assertThatThrownBy(() -> verbs.requireSupportFor(lossless))
        .hasMessageContaining("cannot set a traffic class");
  }

  @Test
  void datagramsKeepStrangersOutOnlyWithOurKeysOrAnAuthKey() throws IOException {
    DeviceOptions plain = DeviceOptions.builder().build();
    DeviceOptions secret = DeviceOptions.builder().authKey(new byte[] {1}).build();
    FabricPort sequential = port("efa", "", ConnectionMode.DATAGRAM, FabricPort.HAS_PROVIDER_KEYS);
    FabricPort guarded =
        port(
            "psm2",
            "",
            ConnectionMode.DATAGRAM,
            FabricPort.HAS_PROVIDER_KEYS | FabricPort.HAS_AUTH_KEY);
    assertThat(sequential.attributes(secret).authenticatesPeers()).isFalse();
    assertThat(guarded.attributes(plain).authenticatesPeers()).isFalse();
    assertThat(guarded.attributes(secret).authenticatesPeers()).isTrue();
    assertThat(
            port("tcp;ofi_rxm", "", ConnectionMode.DATAGRAM, 0)
                .attributes(plain)
                .authenticatesPeers())
        .isTrue();
    assertThat(
            port("verbs", "192.0.2.1", ConnectionMode.MANAGED, FabricPort.HAS_PROVIDER_KEYS)
                .attributes(plain)
                .authenticatesPeers())
        .isTrue();
  }

  @Test
  @ExtendWith(Libfabric.class)
  void saysThatAProviderIsMissing() {
    assertThatThrownBy(
            () ->
                new FabricProvider().open(DeviceOptions.builder().fabricProvider("absent").build()))
        .isInstanceOf(NotSupportedException.class)
        .hasMessageContaining("no provider named absent");
  }

  /** The JVM turns these faults into exceptions, unless a library has taken its signal handler. */
  @Test
  @ExtendWith(Libfabric.class)
  void loadingLeavesTheJvmItsSignalHandlers() throws Exception {
    FabricLibrary.require();
    String report =
        (String)
            ManagementFactory.getPlatformMBeanServer()
                .invoke(
                    new ObjectName("com.sun.management:type=DiagnosticCommand"),
                    "vmInfo",
                    null,
                    null);
    assertThat(report)
        .containsPattern("SIGSEGV: \\S+ in libjvm")
        .containsPattern("SIGBUS: \\S+ in libjvm");
  }
}
