package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.OffHeapHeadroom;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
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
    assertThat(cap(master, OptionalLong.empty(), overhead)).isEqualTo(new ArenaCap(0, null));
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

  @Test
  void zeroAsksForNoArenaAndGetsNoWarning() {
    assertThat(cap("local[*]", OptionalLong.of(0))).isEqualTo(new ArenaCap(0, null));
  }

  private static SparkConf container(String master, String... settings) {
    SparkConf conf =
        new SparkConf(false)
            .setMaster(master)
            .set("spark.executor.memory", "8g")
            .set(Settings.SHUFFLE_MEMORY, "4g");
    Stream.of(settings).forEach(setting -> conf.set(setting.split("=")[0], setting.split("=")[1]));
    return conf;
  }

  private static OptionalLong request(SparkConf conf, String spark) {
    return OffHeapHeadroom.requestArena(
        conf, new SparkVersionCheck(BuildInfo.CURRENT, spark, "2.13.16"));
  }

  @ParameterizedTest
  @CsvSource({
    "yarn, spark.app.name=any, 819",
    "yarn, spark.executor.memoryOverheadFactor=0.01, 384",
    "yarn, spark.executor.minMemoryOverhead=2g, 2048",
    "k8s://cluster, spark.kubernetes.memoryOverheadFactor=0.4, 3276"
  })
  void aNamedArenaIsAddedToSparksOverheadOnceAndGrantedWhole(
      String master, String setting, long sparksMib) {
    SparkConf conf = container(master, setting);
    assertThat(request(conf, "4.1.0")).hasValue(sparksMib * MIB + 4 * GIB);
    assertThat(request(conf, "4.1.0"))
        .as("in a second context")
        .hasValue(sparksMib * MIB + 4 * GIB);
    assertThat(ArenaCap.of(conf, OffHeapHeadroom.budget(conf, HOST), HOST.heapBytes()))
        .isEqualTo(new ArenaCap(4 * GIB, null));
  }

  @ParameterizedTest
  @CsvSource({
    "yarn, spark.executor.memoryOverhead=1g, 4.1.0",
    "yarn, spark.slipstream.shuffle.memory=0, 4.1.0",
    "yarn, spark.app.name=any, 4.0.1",
    "yarn, spark.app.name=any, 3.5.6",
    "spark://host:7077, spark.app.name=any, 4.3.0"
  })
  void otherContainersAreLeftAsTheyAre(String master, String setting, String spark) {
    SparkConf conf = container(master, setting);
    String before = conf.toDebugString();
    assertThat(request(conf, spark)).isEmpty();
    assertThat(conf.toDebugString()).isEqualTo(before);
  }

  @Test
  void aLargerResourceProfileKeepsItsOwnOverhead() {
    SparkConf conf = container("yarn");
    assertThat(request(conf, "4.3.0")).isPresent();
    conf.set("spark.executor.memory", "40g");
    MemoryBudget budget =
        OffHeapHeadroom.budget(conf, new OffHeapHeadroom.Host(64 * GIB, 16, 40 * GIB));
    assertThat(budget.limitBytes()).isEqualTo(819 * MIB + (4 * GIB - 384 * MIB) / 4 * 3);
  }
}
