package dev.slipstream.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.Fallbacks;
import dev.slipstream.common.metrics.Journal;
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

class LedgerTest {
  private final AtomicLong clock = new AtomicLong();
  private final Ledger ledger = new Ledger(Reports.VERSION, clock::get);

  private static byte[] full() {
    return Reports.of(
        "1",
        5,
        entries -> {
          entries.counts().put(new Journal.StageId(3, 1), Map.of(Counter.READ_SHM, 7L));
          entries.counts().put(Journal.NO_STAGE, Map.of(Counter.EVICTED, 9L));
          entries.peers().put(new Journal.Reason("tcp", "far away"), Set.of("2"));
          entries.fallbacks().put(new Journal.Reason("left", "because"), 2L);
        });
  }

  @Test
  void reportsAddUp() {
    ledger.receive(full());
    ledger.receive(full());
    Snapshot snapshot = ledger.snapshot();
    assertThat(snapshot.stages())
        .containsExactly(new SlipstreamEvent.Stage(3, 1, Map.of("shuffle.read.shmBytes", 14L)));
    Overview overview = snapshot.overview();
    assertThat(overview.total(Counter.EVICTED)).isEqualTo(18);
    assertThat(overview.links()).containsExactly(new Overview.Link("1", "2", "tcp"));
    assertThat(overview.fallbacks()).containsExactly(new Overview.Cause("left", "because", 4));
    assertThat(overview.samples()).last().isEqualTo(new Overview.Sample(0, 5, 100 << 20, 18));
  }

  @Test
  void aLostExecutorsArenaNoLongerCounts() {
    ledger.receive(full());
    clock.set(5000);
    ledger.executorLeft("1");
    assertThat(ledger.overview().samples()).last().isEqualTo(new Overview.Sample(5000, 0, 0, 9));
  }

  @Test
  void anotherVersionIsNamedAndNotCounted() {
    Ledger newer = new Ledger("2.0.0", clock::get);
    newer.receive(full());
    assertThat(newer.overview().totals()).isEmpty();
    assertThat(newer.overview().whyFellBack(Fallbacks.OTHER_VERSION).orElseThrow())
        .contains("driver has Slipstream 2.0.0", "executor has 1.2.3");
  }

  @Test
  void aLargeClusterAndALongRunStaySmallAndKeepTheirPeak() {
    for (int step = 0; step < 20_000; step++) {
      int id = step;
      clock.addAndGet(1000);
      ledger.receive(
          Reports.of(
              "e" + id % 1000,
              id == 7777 ? 1L << 40 : 0,
              entries -> {
                entries.counts().put(new Journal.StageId(id, 0), Map.of(Counter.READ_TCP, 1L));
                entries.peers().put(new Journal.Reason("tcp", "why " + id), Set.of("e" + id / 20));
                entries.fallbacks().put(new Journal.Reason("left", "why " + id), 1L);
              }));
    }
    Overview overview = ledger.overview();
    assertThat(ledger.snapshot().stages()).hasSize(Snapshot.MAX_STAGES);
    assertThat(overview.total(Counter.READ_TCP)).isEqualTo(20_000);
    assertThat(overview.executorCount()).isEqualTo(1000);
    assertThat(overview.executors()).hasSize(Ledger.MAX_SHOWN_EXECUTORS);
    assertThat(overview.fallbacks()).hasSizeLessThan(70);
    assertThat(overview.fallbacks().stream().mapToLong(Overview.Cause::times).sum())
        .isEqualTo(20_000);
    assertThat(overview.samples())
        .hasSizeBetween(Timeline.MAX_SAMPLES / 2, Timeline.MAX_SAMPLES)
        .anyMatch(sample -> sample.usedBytes() == 1L << 40);
  }

  /** Each names its peers once, and then sends every counter once a second for a minute. */
  @Test
  void aThousandExecutorsSendTheDriverLittle() {
    Set<String> all = IntStream.range(0, 1000).mapToObj(id -> "" + id).collect(Collectors.toSet());
    Map<Counter, Long> counts = new EnumMap<>(Counter.class);
    Arrays.stream(Counter.values()).forEach(counter -> counts.put(counter, 1L));
    Journal.Reason verbs = new Journal.Reason("verbs", "not shm: another host");
    List<byte[]> first =
        all.stream().map(id -> Reports.of(id, 1, news -> news.peers().put(verbs, all))).toList();
    List<byte[]> later =
        all.stream()
            .map(
                id ->
                    Reports.of(id, 1, news -> news.counts().put(new Journal.StageId(1, 0), counts)))
            .toList();

    long startNanos = System.nanoTime();
    first.forEach(ledger::receive);
    long metNanos = System.nanoTime();
    for (int second = 0; second < 60; second++) {
      clock.addAndGet(1000);
      later.forEach(ledger::receive);
    }
    System.out.printf(
        "a first report has %d bytes and takes %d us, a later one %d bytes and %d us%n",
        first.get(0).length,
        (metNanos - startNanos) / 1_000_000,
        later.get(0).length,
        (System.nanoTime() - metNanos) / 60_000_000);

    assertThat(first).allMatch(report -> report.length < 6 << 10);
    assertThat(later).allMatch(report -> report.length < 1 << 10);
    assertThat(ledger.total(Counter.READ_TCP)).isEqualTo(60_000);
    assertThat(ledger.overview().links())
        .hasSize(Ledger.MAX_SHOWN_EXECUTORS * Ledger.MAX_SHOWN_EXECUTORS);
  }

  @Test
  void theLogGetsEachStageAsItEndsLateCountsLaterAndTheOverviewSeldom() {
    List<SlipstreamEvent> log = new ArrayList<>();
    ReportListener listener = new ReportListener(ledger, log::add, clock::get);
    for (int stage = 0; stage < 3; stage++) {
      ledger.receive(Reports.counting(stage, Counter.READ_SHM, 1));
      listener.onStageCompleted(null);
    }
    ledger.receive(Reports.counting(0, Counter.READ_SHM, 1));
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
        Report.decode(
            round % 2 == 0 ? bytes : Arrays.copyOf(bytes, random.nextInt(bytes.length)),
            Reports.VERSION);
      } catch (IOException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(10_001, 19_999);
  }
}
