package dev.slipstream.rdma.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.engine.IpAddresses;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class VerbsPortTest {
  private static final InetAddress HOST =
      IpAddresses.fromBytes(HexFormat.of().parseHex("00000000000000000000ffff0a000001"), 0);
  private static final String MAPPED = "00000000000000000000ffff";

  private static VerbsPort port(String device, String gid, int type) {
    return new VerbsPort(device, gid, 1, 0, type, 0, 3, 1 << 30, 16, 16, 1024, 4, true);
  }

  @Test
  void prefersTheGidThatPeersCanReach() throws IOException {
    List<VerbsPort> bestFirst =
        List.of(
            port("card", MAPPED + "0a000001", VerbsPort.ROCE_V2),
            port("card", "fe80" + "0".repeat(28), VerbsPort.INFINIBAND),
            port("card", MAPPED + "7f000001", VerbsPort.ROCE_V2),
            port("card", MAPPED + "0a000002", VerbsPort.ROCE_V2),
            port("card", "fe80" + "0".repeat(28), VerbsPort.ROCE_V2),
            port("rxe0", MAPPED + "0a000001", VerbsPort.ROCE_V2));
    for (int best = 0; best < bestFirst.size(); best++) {
      List<VerbsPort> ports = new ArrayList<>(bestFirst.subList(best, bestFirst.size()));
      Collections.reverse(ports);
      assertThat(
              VerbsPort.choose(
                      ports, DeviceOptions.builder().hostAddress(HOST).allowSoftware(true).build())
                  .get(0))
          .isEqualTo(bestFirst.get(best));
    }
  }

  @Test
  void takesWhatIsNamedOverWhatIsBestAndListsTheChoiceIfThatIsMissing() throws IOException {
    VerbsPort named =
        new VerbsPort(
            "second", MAPPED + "0a000009", 2, 5, VerbsPort.ROCE_V2, 0, 3, 1, 1, 1, 1, 1, false);
    List<VerbsPort> ports = List.of(port("first", MAPPED + "0a000001", VerbsPort.ROCE_V2), named);
    for (DeviceOptions.Builder options :
        List.of(
            DeviceOptions.builder().device(" second"),
            DeviceOptions.builder().port(2),
            DeviceOptions.builder().gidIndex(5))) {
      assertThat(VerbsPort.choose(ports, options.hostAddress(HOST).build())).containsExactly(named);
    }
    assertThatThrownBy(
            () ->
                VerbsPort.choose(
                    ports, DeviceOptions.builder().device("first").gidIndex(5).build()))
        .hasMessage(
            "no active port matches first GID 5; there are [first port 1 GID 0, second port 2 GID"
                + " 5]");
  }

  @Test
  void passesOverASoftwareDeviceAndSaysSo() {
    List<VerbsPort> ports = List.of(port("rxe0", MAPPED + "0a000001", VerbsPort.ROCE_V2));
    assertThatThrownBy(() -> VerbsPort.choose(ports, DeviceOptions.builder().build()))
        .hasMessageContaining("rxe0 port 1 GID 0 is a software device");
  }
}
