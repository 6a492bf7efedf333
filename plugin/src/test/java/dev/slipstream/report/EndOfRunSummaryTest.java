package dev.slipstream.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EndOfRunSummaryTest {
  private final ReportAggregator aggregator = new ReportAggregator(Reports.VERSION, () -> 0);
  private final SparkConf conf = new SparkConf(false).setMaster("spark://host:7077");

  private void count(Counter counter, long mebibytes) {
    aggregator.receive(Reports.counting(0, counter, mebibytes << 20));
  }

  private void overflow(long inMemory, long inFiles) {
    count(Counter.WRITTEN_TO_MEMORY, inMemory);
    count(Counter.WRITTEN_TO_FILES, inFiles);
    aggregator.fellBack(FallbackKinds.WRITTEN_TO_FILES, "no room");
  }

  /** Pastes the advice into the settings, and returns the budget of an executor that has them. */
  private long budgetAfterFollowing() {
    Matcher options = Pattern.compile("--conf (\\S+)=(\\w+)").matcher(summary());
    options.results().forEach(option -> conf.set(option.group(1), option.group(2)));
    OffHeapHeadroom.requestArena(conf, SparkVersionCheck.current());
    long heap = OffHeapHeadroom.executorMemory(conf);
    return OffHeapHeadroom.budget(conf, new OffHeapHeadroom.Host(1L << 40, 4, heap)).limitBytes();
  }

  private String summary() {
    return String.join("\n", EndOfRunSummary.of(aggregator, conf));
  }

  @Test
  void allWentWell() {
    count(Counter.WRITTEN_TO_MEMORY, 60);
    count(Counter.READ_LOCAL, 20);
    count(Counter.READ_VERBS, 40);
    assertThat(summary())
        .isEqualTo(
            """
            Slipstream: The shuffle wrote 60.0 MiB to memory and 0.0 B to files, and read 20.0 MiB by own memory, 40.0 MiB by verbs.
            Slipstream: No setting of Slipstream's would have helped much.\
            """);
  }

  @ParameterizedTest
  @CsvSource({
    "spark://host:7077, spark.app.name, any, 2560,",
    "spark://host:7077, spark.slipstream.memory, 150m, 2560,",
    "yarn, spark.yarn.isPython, true, 2560,",
    "yarn, spark.executor.memory, 1g, 1024,",
    "yarn, spark.executor.memoryOverhead, 384m, 2560, 3968",
    "yarn, spark.executor.memoryOverhead, 4g, 2560, 6684",
    "k8s://cluster, spark.kubernetes.memoryOverheadFactor, 0.4, 2560,"
  })
  void theAdvisedArenaFitsAndTakesNothingThatTheUserHad(
      String master, String key, String value, long capMib, Long overheadMib) {
    conf.setMaster(master).set("spark.executor.memory", "8g").set(key, value);
    overflow(100, 800);
    assertThat(budgetAfterFollowing()).isGreaterThanOrEqualTo(capMib << 20);
    assertThat(conf.get(Settings.SHUFFLE_MEMORY)).isEqualTo(capMib + "m");
    assertThat(conf.get("spark.executor.memoryOverhead", "nullm")).isEqualTo(overheadMib + "m");
  }

  @Test
  void aCapThatWouldBeLoweredAgainIsNotAdvised() {
    overflow(100, 50);
    aggregator.fellBack(FallbackKinds.SMALL_ARENA, "the host is full");
    assertThat(summary()).endsWith("the host is full").doesNotContain("--conf");
  }

  @Test
  void theCopiesOfAShuffleServiceAskForNoMemory() {
    count(Counter.WRITTEN_TO_MEMORY, 60);
    count(Counter.WRITTEN_TO_FILES, 50);
    assertThat(summary()).endsWith("would have helped much.");
  }

  @Test
  void executorsThatComeAndGoDoNotLowerTheAdvisedCap() {
    for (String executor : new String[] {"7", "8", "9"}) {
      aggregator.receive(Reports.of(executor, 0, entries -> {}));
      aggregator.executorLeft(executor);
    }
    overflow(0, 20);
    assertThat(summary()).contains(Settings.SHUFFLE_MEMORY + "=200m");
  }

  @Test
  void tcpLeadsToTheDoctorUnlessItWasAskedFor() {
    count(Counter.READ_TCP, 10);
    assertThat(summary()).contains("doctor");
    conf.set("spark.network.crypto.enabled", "true");
    assertThat(summary()).doesNotContain("RDMA");
    conf.set(Settings.TRANSPORT, "tcp");
    assertThat(summary()).contains(Settings.TRANSPORT + "=auto");
  }

  @Test
  void modelsOnTheCpuComeFirst() {
    overflow(0, 50);
    aggregator.receive(Reports.counting(0, Counter.CPU_ROWS, 1234));
    aggregator.fellBack(
        FallbackKinds.MODEL_ON_CPU, "no GPU; set spark.executor.resource.gpu.amount");
    assertThat(summary()).contains("and 1,234 on the CPU", "conf/gpus.conf");
  }

  @ParameterizedTest
  @ValueSource(strings = {FallbackKinds.STOCK_SHUFFLE, FallbackKinds.OTHER_SHUFFLE})
  void aShuffleThatIsNotOursIsSaidWithItsReasonAndNoAdvice(String what) {
    aggregator.fellBack(what, "the user chose so");
    assertThat(summary()).isEqualTo("Slipstream: " + what + ": the user chose so");
  }
}
