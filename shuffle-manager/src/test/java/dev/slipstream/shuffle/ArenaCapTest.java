package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.OffHeapHeadroom;
import java.util.OptionalLong;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ArenaCapTest {
  private static final long MIB = 1 << 20;
  private static final long GIB = 1 << 30;
  private static final OffHeapHeadroom.Host HOST = new OffHeapHeadroom.Host(64 * GIB, 16, 8 * GIB);

  private static ArenaCap cap(String master, OptionalLong requested, String... settings) {
    SparkConf conf = new SparkConf(false).setMaster(master).set("spark.executor.memory", "8g");
    for (String setting : settings) {
      conf.set(setting.split("=")[0], setting.split("=")[1]);
    }
    requested.ifPresent(bytes -> conf.set(Settings.SHUFFLE_MEMORY, bytes + "b"));
    return ArenaCap.of(conf, OffHeapHeadroom.budget(conf, HOST), HOST.heapBytes());
  }

  @Test
  void isTheHeapSizeWhereTheHostHasRoom() {
    assertThat(cap("local[*]", OptionalLong.empty())).isEqualTo(new ArenaCap(8 * GIB, null));
    assertThat(cap("spark://master:7077", OptionalLong.empty()))
        .isEqualTo(new ArenaCap(8 * GIB, null));
  }

  @Test
  void allHeapsAndArenasOfAHostFitIt() {
    for (int cores : new int[] {3, 4, 8, 16}) {
      ArenaCap cap =
          cap("spark://master:7077", OptionalLong.of(100 * GIB), "spark.executor.cores=" + cores);
      assertThat(16 / cores * (cap.bytes() + HOST.heapBytes() * 11 / 10))
          .isLessThan(HOST.memoryBytes());
      assertThat(cap.warning()).contains("is lowered to");
    }
    assertThat(
            cap("spark://master:7077", OptionalLong.empty(), "spark.executor.cores=2").isUsable())
        .isFalse();
  }

  @Test
  void byDefaultItLeavesRoomForOtherApplications() {
    assertThat(cap("spark://master:7077", OptionalLong.empty(), "spark.cores.max=4").bytes())
        .isLessThan(4 * GIB);
    assertThat(cap("spark://master:7077", OptionalLong.of(20 * GIB), "spark.cores.max=4").bytes())
        .isEqualTo(20 * GIB);
  }

  @Test
  void itStaysWithinAContainerThatIsNotAsTheSettingsSay() {
    OptionalLong large = OptionalLong.of(100 * GIB);
    assertThat(cap("yarn", large, "spark.executor.memory=32g").warning())
        .contains("the size of its container is unknown");
    assertThat(cap("k8s://cluster", large, "spark.executor.memoryOverhead=500g").bytes())
        .isLessThan(56 * GIB);
  }

  @ParameterizedTest
  @ValueSource(strings = {"yarn", "k8s://cluster"})
  void aContainerHasOnlyWhatTheUserNames(String master) {
    String overhead = "spark.executor.memoryOverhead=6g";
    assertThat(cap(master, OptionalLong.empty(), overhead))
        .isEqualTo(new ArenaCap(0, ArenaCap.WITHHELD));
    assertThat(cap(master, OptionalLong.of(4 * GIB), overhead, "spark.yarn.isPython=true"))
        .isEqualTo(new ArenaCap(4 * GIB, null));
  }

  @Test
  void aBudgetThatTheUserSetsBoundsTheArena() {
    String budget = "spark.slipstream.memory=300m";
    assertThat(cap("local", OptionalLong.empty(), budget)).isEqualTo(new ArenaCap(200 * MIB, null));
    ArenaCap lowered = cap("local", OptionalLong.of(GIB), budget);
    assertThat(lowered.bytes()).isEqualTo(300 * MIB);
    assertThat(lowered.warning()).endsWith("raise spark.slipstream.memory");
  }

  @ParameterizedTest
  @ValueSource(longs = {5, 1000, 4096, 37_777})
  void theLineToPasteGivesTheCapThatWasAskedFor(long mebibytes) {
    OptionalLong requested = OptionalLong.of(mebibytes * MIB);
    String warning = cap("yarn", requested, "spark.executor.memoryOverhead=384m").warning();
    String line = warning.substring(warning.indexOf("spark.executor.memoryOverhead="));
    assertThat(cap("yarn", requested, line)).isEqualTo(new ArenaCap(mebibytes * MIB, null));
  }
}
