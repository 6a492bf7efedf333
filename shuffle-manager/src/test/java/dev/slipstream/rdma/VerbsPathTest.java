package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.verbs.VerbsProvider;
import java.util.OptionalInt;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The marks that a queue pair gets, as the kernel reports them. */
@Tag("verbs")
class VerbsPathTest {
  private static PathOptions path(OptionalInt trafficClass, OptionalInt partitionKey) {
    return new PathOptions(trafficClass, OptionalInt.empty(), partitionKey);
  }

  private static void assertTrafficClass(ConnectionMode mode, PathOptions path, int expected)
      throws Exception {
    try (DevicePair devices =
        new DevicePair(
            new VerbsProvider(), () -> DeviceOptions.builder().connection(mode).path(path))) {
      DevicePair.Pair pair = devices.connect(DevicePair.SMALL);
      DevicePair.run(
          pair.near(), DevicePair.readAll(devices.source(8).remote(), devices.landing(8)));

      assertThat(pair.near().trafficClass()).hasValue(expected);
      assertThat(pair.far().trafficClass()).hasValue(expected);
      assertThat(devices.near.attributes().description())
          .contains("traffic class " + expected + ",");
      devices.tidy();
    }
  }

  /** As the vendors' tool does it, which leaves no folder in configfs. */
  private static void setHostDefault(int tos) throws Exception {
    Guest.shell(
        "mount -t configfs none /sys/kernel/config; cd /sys/kernel/config/rdma_cm; mkdir rxe0;"
            + " echo %d > rxe0/ports/1/default_roce_tos; rmdir rxe0; cd /; umount /sys/kernel/config"
                .formatted(tos));
  }

  @ParameterizedTest
  @EnumSource(names = {"MANUAL", "MANAGED"})
  void aQueuePairHasTheTrafficClassThatIsNamedOrElseTheHosts(ConnectionMode mode) throws Exception {
    setHostDefault(162);
    try {
      assertTrafficClass(mode, PathOptions.HOST_DEFAULTS, 162);
      assertTrafficClass(mode, path(OptionalInt.of(106), OptionalInt.empty()), 106);
    } finally {
      setHostDefault(0);
    }
  }

  @Test
  void aPartitionIsFoundWithOrWithoutItsMembershipBitOrNamedAsMissing() throws Exception {
    DeviceOptions.Builder options = DeviceOptions.builder().allowSoftware(true);
    try (RdmaDevice device =
        new VerbsProvider()
            .open(options.path(path(OptionalInt.empty(), OptionalInt.of(0x7fff))).build())) {
      assertThat(device.attributes().description()).contains("partition key 0xffff");
    }

    options.path(path(OptionalInt.empty(), OptionalInt.of(0x8001)));
    assertThatThrownBy(() -> new VerbsProvider().open(options.build()))
        .hasMessageContaining("is not in the partition with the key 0x8001");
  }
}
