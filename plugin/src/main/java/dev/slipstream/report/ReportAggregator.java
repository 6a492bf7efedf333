package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.ExecutorEventBuffer.Reason;
import dev.slipstream.common.metrics.ExecutorEventBuffer.StageId;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.report.ApplicationOverview.Cause;
import dev.slipstream.report.ApplicationOverview.PeerLink;
import dev.slipstream.report.ApplicationOverview.Sample;
import java.io.IOException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's sum of all reports. Any thread may use it. */
public final class ReportAggregator {
  private static final Logger LOG = LoggerFactory.getLogger(ReportAggregator.class);

  /** A larger table of who reaches whom is more than a person can read. */
  static final int MAX_SHOWN_EXECUTORS = 32;

  private static final int MAX_REASONS = 64;

  private record ArenaUse(long usedBytes, long capBytes) {}

  private final String version;
  private final LongSupplier clockMillis;
  private final Map<String, Long> totals = new TreeMap<>();
  private final Map<StageId, Map<String, Long>> stages = new LinkedHashMap<>();
  private final Set<StageId> changedStages = new LinkedHashSet<>();
  private final Map<String, ArenaUse> arenas = new HashMap<>();
  private final Set<String> shown = new LinkedHashSet<>();
  private final Map<List<String>, String> links = new LinkedHashMap<>();
  private final Map<Reason, Long> transports = new LinkedHashMap<>();
  private final Map<Reason, Long> fallbacks = new LinkedHashMap<>();
  private final ArenaUseTimeline timeline = new ArenaUseTimeline();
  private int executorCount;
  private long usedBytes;
  private long capBytes;
  private long largestCapBytes;
  private int mostExecutors;

  public ReportAggregator(String version, LongSupplier clockMillis) {
    this.version = version;
    this.clockMillis = clockMillis;
  }

  public static String versionsDiffer(String onDriver, String onExecutor) {
    return "The driver has Slipstream %s and an executor has %s. Look for a second jar in Spark's jars folder or on spark.executor.extraClassPath."
        .formatted(onDriver, onExecutor);
  }

  /** Takes what a {@link ExecutorReporter} sent. */
  public synchronized void receive(byte[] bytes) {
    try {
      add(ExecutorReport.decode(bytes, version));
    } catch (ExecutorReport.OtherVersionException e) {
      String warning = versionsDiffer(version, String.valueOf(e.getMessage()));
      Reason reason = new Reason(FallbackKinds.OTHER_VERSION, warning);
      Reason bounded = ExecutorEventBuffer.bounded(reason, fallbacks.keySet(), MAX_REASONS);
      if (fallbacks.putIfAbsent(bounded, 1L) == null) {
        LOG.warn(warning);
      }
    } catch (IOException e) {
      LOG.warn("An executor's report cannot be read: {}", e.toString());
    }
  }

  private void add(ExecutorReport report) {
    report.entries().counts().forEach(this::count);
    report.entries().fallbacks().forEach((reason, times) -> increment(fallbacks, reason, times));
    String reader = report.executorId();
    show(reader);
    report.entries().peers().forEach((reason, owners) -> link(reader, reason, owners));
    ArenaUse now = new ArenaUse(report.arenaUsedBytes(), report.arenaCapBytes());
    ArenaUse before = arenas.put(reader, now);
    if (before == null) {
      executorCount++;
      mostExecutors = Math.max(mostExecutors, arenas.size());
    }
    sample(Objects.requireNonNullElse(before, new ArenaUse(0, 0)), now);
  }

  private void link(String reader, Reason reason, Set<String> owners) {
    increment(transports, reason, owners.size());
    for (String owner : owners) {
      if (shown.contains(reader) && show(owner)) {
        links.put(List.of(reader, owner), reason.what());
      }
    }
  }

  private boolean show(String executor) {
    return shown.contains(executor) || (shown.size() < MAX_SHOWN_EXECUTORS && shown.add(executor));
  }

  private void count(StageId stage, Map<Counter, Long> counts) {
    counts.forEach((counter, amount) -> totals.merge(counter.metricName(), amount, Long::sum));
    if (stage.equals(ExecutorEventBuffer.NO_STAGE)) {
      return;
    }
    Map<String, Long> sums = stages.computeIfAbsent(stage, any -> new TreeMap<>());
    counts.forEach((counter, amount) -> sums.merge(counter.metricName(), amount, Long::sum));
    changedStages.add(stage);
    if (stages.size() > UiSnapshot.MAX_STAGES) {
      StageId oldest = stages.keySet().iterator().next();
      stages.remove(oldest);
      changedStages.remove(oldest);
    }
  }

  private static void increment(Map<Reason, Long> known, Reason reason, long times) {
    known.merge(ExecutorEventBuffer.bounded(reason, known.keySet(), MAX_REASONS), times, Long::sum);
  }

  private void sample(ArenaUse before, ArenaUse now) {
    usedBytes += now.usedBytes - before.usedBytes;
    capBytes += now.capBytes - before.capBytes;
    largestCapBytes = Math.max(largestCapBytes, now.capBytes);
    timeline.add(new Sample(clockMillis.getAsLong(), usedBytes, capBytes, total(Counter.EVICTED)));
  }

  public synchronized void fellBack(String what, String why) {
    increment(fallbacks, new Reason(what, why), 1);
  }

  synchronized void executorLeft(String executor) {
    ArenaUse last = arenas.remove(executor);
    if (last != null) {
      sample(last, new ArenaUse(0, 0));
    }
  }

  public synchronized long total(Counter counter) {
    return totals.getOrDefault(counter.metricName(), 0L);
  }

  /** Of any one executor, live or gone. */
  synchronized long largestCapBytes() {
    return largestCapBytes;
  }

  /** That were live at one time. */
  synchronized int mostExecutors() {
    return mostExecutors;
  }

  public synchronized UiSnapshot snapshot() {
    return new UiSnapshot(overview(), rows(stages.keySet()));
  }

  synchronized List<SlipstreamEvent.Stage> takeChangedStages() {
    List<SlipstreamEvent.Stage> changed = rows(changedStages);
    changedStages.clear();
    return changed;
  }

  synchronized ApplicationOverview overview() {
    return new ApplicationOverview(
        version,
        new TreeMap<>(totals),
        executorCount,
        List.copyOf(shown),
        links.entrySet().stream()
            .map(link -> new PeerLink(link.getKey().get(0), link.getKey().get(1), link.getValue()))
            .toList(),
        causes(transports),
        causes(fallbacks),
        timeline.samples());
  }

  private List<SlipstreamEvent.Stage> rows(Set<StageId> ids) {
    return ids.stream()
        .map(id -> new SlipstreamEvent.Stage(id.id(), id.attempt(), new TreeMap<>(stages.get(id))))
        .toList();
  }

  private static List<Cause> causes(Map<Reason, Long> times) {
    return times.entrySet().stream()
        .map(each -> new Cause(each.getKey().what(), each.getKey().why(), each.getValue()))
        .toList();
  }
}
