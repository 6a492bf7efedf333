package dev.slipstream.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ReportAggregatorTest {
  private final AtomicLong clock = new AtomicLong();
  private final ReportAggregator aggregator = new ReportAggregator(Reports.VERSION, clock::get);

  private static byte[] full() {
    return Reports.of(
        "1",
        5,
        entries -> {
          entries.counts().put(new ExecutorEventBuffer.StageId(3, 1), Map.of(Counter.READ_SHM, 7L));
          entries.counts().put(ExecutorEventBuffer.NO_STAGE, Map.of(Counter.EVICTED, 9L));
          entries.peers().put(new ExecutorEventBuffer.Reason("tcp", "far away"), Set.of("2"));
          entries.fallbacks().put(new ExecutorEventBuffer.Reason("left", "because"), 2L);
        });
  }

  @Test
  void reportsAddUp() {
    aggregator.receive(full());
    aggregator.receive(full());
    UiSnapshot snapshot = aggregator.snapshot();
    assertThat(snapshot.stages())
        .containsExactly(new SlipstreamEvent.Stage(3, 1, Map.of("shuffle.read.shmBytes", 14L)));
    ApplicationOverview overview = snapshot.overview();
    assertThat(overview.total(Counter.EVICTED)).isEqualTo(18);
    assertThat(overview.links()).containsExactly(new ApplicationOverview.PeerLink("1", "2", "tcp"));
    assertThat(overview.fallbacks())
        .containsExactly(new ApplicationOverview.Cause("left", "because", 4));
    assertThat(overview.samples())
        .last()
        .isEqualTo(new ApplicationOverview.Sample(0, 5, 100 << 20, 18));
  }

  @Test
  void aLostExecutorsArenaNoLongerCounts() {
    aggregator.receive(full());
    clock.set(5000);
    aggregator.executorLeft("1");
    assertThat(aggregator.overview().samples())
        .last()
        .isEqualTo(new ApplicationOverview.Sample(5000, 0, 0, 9));
  }

  @Test
  void anotherVersionIsNamedAndNotCounted() {
    ReportAggregator newer = new ReportAggregator("2.0.0", clock::get);
    newer.receive(full());
    assertThat(newer.overview().totals()).isEmpty();
    assertThat(newer.overview().whyFellBack(FallbackKinds.OTHER_VERSION).orElseThrow())
        .contains("driver has Slipstream 2.0.0", "executor has 1.2.3");
  }

  @Test
  void aLargeClusterAndALongRunStaySmallAndKeepTheirPeak() {
    for (int step = 0; step < 20_000; step++) {
      int id = step;
      clock.addAndGet(1000);
      aggregator.receive(
          Reports.of(
              "e" + id % 1000,
              id == 7777 ? 1L << 40 : 0,
              entries -> {
                entries
                    .counts()
                    .put(new ExecutorEventBuffer.StageId(id, 0), Map.of(Counter.READ_TCP, 1L));
                entries
                    .peers()
                    .put(new ExecutorEventBuffer.Reason("tcp", "why " + id), Set.of("e" + id / 20));
                entries.fallbacks().put(new ExecutorEventBuffer.Reason("left", "why " + id), 1L);
              }));
    }
    ApplicationOverview overview = aggregator.overview();
    assertThat(aggregator.snapshot().stages()).hasSize(UiSnapshot.MAX_STAGES);
    assertThat(overview.total(Counter.READ_TCP)).isEqualTo(20_000);
    assertThat(overview.executorCount()).isEqualTo(1000);
    assertThat(overview.executors()).hasSize(ReportAggregator.MAX_SHOWN_EXECUTORS);
    assertThat(overview.fallbacks()).hasSizeLessThan(70);
    assertThat(overview.fallbacks().stream().mapToLong(ApplicationOverview.Cause::times).sum())
        .isEqualTo(20_000);
    assertThat(overview.samples())
        .hasSizeBetween(ArenaUseTimeline.MAX_SAMPLES / 2, ArenaUseTimeline.MAX_SAMPLES)
        .anyMatch(sample -> sample.usedBytes() == 1L << 40);
  }

  /** Each names its peers once, and then sends every counter once a second for a minute. */
  @Test
  void aThousandExecutorsSendTheDriverLittle() {
    Set<String> all = IntStream.range(0, 1000).mapToObj(id -> "" + id).collect(Collectors.toSet());
    Map<Counter, Long> counts = new EnumMap<>(Counter.class);
    Arrays.stream(Counter.values()).forEach(counter -> counts.put(counter, 1L));
    ExecutorEventBuffer.Reason verbs =
        new ExecutorEventBuffer.Reason("verbs", "not shm: another host");
    List<byte[]> first =
        all.stream().map(id -> Reports.of(id, 1, news -> news.peers().put(verbs, all))).toList();
    List<byte[]> later =
        all.stream()
            .map(
                id ->
                    Reports.of(
                        id,
                        1,
                        news -> news.counts().put(new ExecutorEventBuffer.StageId(1, 0), counts)))
            .toList();

    long startNanos = System.nanoTime();
    first.forEach(aggregator::receive);
    long metNanos = System.nanoTime();
    for (int second = 0; second < 60; second++) {
      clock.addAndGet(1000);
      later.forEach(aggregator::receive);
    }
    System.out.printf(
        "a first report has %d bytes and takes %d us, a later one %d bytes and %d us%n",
        first.get(0).length,
        (metNanos - startNanos) / 1_000_000,
        later.get(0).length,
        (System.nanoTime() - metNanos) / 60_000_000);

    assertThat(first).allMatch(report -> report.length < 6 << 10);
    assertThat(later).allMatch(report -> report.length < 1 << 10);
    assertThat(aggregator.total(Counter.READ_TCP)).isEqualTo(60_000);
    assertThat(aggregator.overview().links())
        .hasSize(ReportAggregator.MAX_SHOWN_EXECUTORS * ReportAggregator.MAX_SHOWN_EXECUTORS);
  }

  @Test
  void theLogGetsEachStageAsItEndsLateCountsLaterAndTheOverviewSeldom() {
    List<SlipstreamEvent> log = new ArrayList<>();
    ReportListener listener = new ReportListener(aggregator, log::add, clock::get);
    for (int stage = 0; stage < 3; stage++) {
      aggregator.receive(Reports.counting(stage, Counter.READ_SHM, 1));
      listener.onStageCompleted(null);
    }
    aggregator.receive(Reports.counting(0, Counter.READ_SHM, 1));
    listener.onApplicationEnd(null);
    assertThat(log)
        .extracting(event -> event.overview() != null)
        .containsExactly(true, false, false, true);
    assertThat(log.get(3).stages())
        .containsExactly(new SlipstreamEvent.Stage(0, 0, Map.of("shuffle.read.shmBytes", 2L)));
  }

  @Test
  void aDamagedReportIsRefusedOrReadButBreaksNothing() {
    Random random = new Random(6);
    int refused = 0;
    for (int round = 0; round < 20_000; round++) {
      byte[] bytes = full();
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        ExecutorReport.decode(
            round % 2 == 0 ? bytes : Arrays.copyOf(bytes, random.nextInt(bytes.length)),
            Reports.VERSION);
      } catch (IOException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(10_001, 19_999);
  }
}
