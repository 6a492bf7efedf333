package dev.slipstream.common.conf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Random;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
  private static Settings with(String key, String value) {
    return Settings.from(new SparkConf(false).set(key, value));
  }

  @Test
  void defaults() {
    assertThat(Settings.from(new SparkConf(false)))
        .isEqualTo(
            new Settings(
                OptionalLong.empty(),
                true,
                TransportType.AUTO,
                OptionalLong.empty(),
                Duration.ofSeconds(10),
                Optional.empty(),
                new RdmaSettings(
                    false,
                    Duration.ofMinutes(10),
                    2048,
                    List.of(),
                    OptionalInt.empty(),
                    OptionalInt.empty(),
                    OptionalInt.empty(),
                    OptionalInt.empty(),
                    OptionalInt.empty(),
                    Optional.empty(),
                    RdmaSettings.ConnectionChoice.AUTO)));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "2g",
        "2G",
        "2gb",
        " 2 GB ",
        "2048",
        "2048m\r",
        "2097152k",
        "2 GiB",
        "\uFEFF2g",
        "2g\u00A0"
      })
  void readsASizeAsPeopleTypeIt(String text) {
    assertThat(with(Settings.SHUFFLE_MEMORY, text).shuffleMemoryBytes()).hasValue(2L << 30);
  }

  @Test
  void noGpuMemoryIsRefusedByName() {
    assertThatThrownBy(() -> GpuSettings.from(new SparkConf(false).set(GpuSettings.MEMORY, "0g")))
        .hasMessageContainingAll(GpuSettings.MEMORY, "above 0");
  }

  @Test
  void ignoresCaseAndSpaces() {
    assertThat(with(Settings.TRANSPORT, " Verbs\r").transport()).isEqualTo(TransportType.VERBS);
    assertThat(with(Settings.SHUFFLE_ENABLED, "FALSE ").shuffleEnabled()).isFalse();
    assertThat(with(Settings.PEER_TIMEOUT, "250 MS").peerTimeout()).hasMillis(250);
    assertThat(with(RdmaSettings.DEVICE, " roceP1p1s0 ").rdma().devices())
        .containsExactly("roceP1p1s0");
    assertThat(with(RdmaSettings.DEVICE, "a0 , A1,a0,").rdma().devices())
        .containsExactly("a0", "A1");
    assertThat(with(RdmaSettings.PARTITION_KEY, " 0X80aF").rdma().partitionKey()).hasValue(0x80af);
    assertThat(with(RdmaSettings.FABRIC_PROVIDER, "EFA ").rdma().fabricProvider()).hasValue("efa");
    assertThat(with(RdmaSettings.GID_INDEX, " 0").rdma().gidIndex()).hasValue(0);
    assertThat(with(Settings.PEER_TIMEOUT, "3").peerTimeout()).hasSeconds(3);
  }

  @ParameterizedTest
  @CsvSource({
    "shuffle.enabled, yes",
    "shuffle.enabled, ''",
    "shuffle.transport, rdma",
    "shuffle.memory, -1g",
    "shuffle.memory, 1.5g",
    "shuffle.memory, 99999999999999p",
    "shuffle.peerTimeout, 0",
    "shuffle.peerTimeout, 2d",
    "rdma.trafficClass, 256",
    "rdma.serviceLevel, 16",
    "rdma.partitionKey, 8001",
    "rdma.partitionKey, 0x8000",
    "rdma.partitionKey, 0x18001",
    "rdma.allowSoftwareDevices, 1"
  })
  void aBadValueNamesItsSetting(String name, String value) {
    assertThatThrownBy(() -> with("spark.slipstream." + name, value))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageStartingWith(
            "Bad value '" + value + "' for spark.slipstream." + name + ": expected ");
  }

  @Test
  void anyTextIsASizeOrIsRefusedByName() {
    Random random = new Random(1);
    String alphabet = "0199 .-kmgtpbi\n";
    for (int round = 0; round < 5000; round++) {
      StringBuilder text = new StringBuilder();
      random
          .ints(random.nextInt(22), 0, random.nextInt(alphabet.length()) + 1)
          .forEach(index -> text.append(alphabet.charAt(index)));
      try {
        assertThat(
                with(Settings.SHUFFLE_MEMORY, text.toString()).shuffleMemoryBytes().orElseThrow())
            .isNotNegative();
      } catch (IllegalArgumentException e) {
        assertThat(e).hasMessageContaining(Settings.SHUFFLE_MEMORY);
      }
    }
  }
}
