package dev.slipstream.report;

import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.ExecutorLayout;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.DeploymentModes;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** Picks the one change of settings that would help an application most. */
final class TuningAdvice {
  private static final long MIB = 1 << 20;
  private static final long SIZE_STEP = 64 * MIB;

  /** A named size also turns RDMA on in a container, and its buffers come out of the budget. */
  private static final long RDMA_BUFFER_BYTES = 128 * MIB;

  /** The arena mostly holds uncompressed bytes, and of files only the compressed size is known. */
  private static final int ASSUMED_COMPRESSION = 3;

  private final ReportAggregator aggregator;
  private final ApplicationOverview overview;
  private final SparkConf conf;
  private final Settings settings;

  TuningAdvice(ReportAggregator aggregator, SparkConf conf) {
    this.aggregator = aggregator;
    this.conf = conf;
    overview = aggregator.overview();
    settings = Settings.from(conf);
  }

  /** What keeps our shuffle from running is the user's choice, or has its fix in its reason. */
  Optional<String> line() {
    Optional<String> change = forGpu().or(this::forMemory).or(this::forTransport);
    if (change.isEmpty() && EndOfRunSummary.whyNotOurShuffle(overview).isEmpty()) {
      return Optional.of("No setting of Slipstream's would have helped much.");
    }
    return change.map(best -> "What would help most: " + best);
  }

  private Optional<String> forGpu() {
    if (overview.total(Counter.CPU_ROWS) <= overview.total(Counter.GPU_ROWS)) {
      return Optional.empty();
    }
    String why = overview.whyFellBack(FallbackKinds.MODEL_ON_CPU).orElse("");
    if (why.contains("spark.executor.resource.gpu.amount")) {
      return Optional.of("the lines of conf/gpus.conf, if the cluster has GPUs");
    }
    return Optional.of("raise " + GpuSettings.MEMORY)
        .filter(any -> why.contains(GpuSettings.MEMORY));
  }

  private Optional<String> forMemory() {
    if (overview.whyFellBack(FallbackKinds.WRITTEN_TO_FILES).isEmpty()
        || overview.total(Counter.WRITTEN_TO_FILES)
            <= overview.total(Counter.WRITTEN_TO_MEMORY) / 10) {
      return Optional.empty();
    }

    Optional<String> limited = overview.whyFellBack(FallbackKinds.SMALL_ARENA);
    if (limited.isPresent() && !OffHeapHeadroom.wantsNoArena(conf)) {
      // That reason has the remedy, and a higher cap would only be lowered again.
      return Optional.of("more room for the arena: " + limited.get());
    }
    long cap = wantedCapBytes();
    String options = option(Settings.SHUFFLE_MEMORY, cap);
    long budget = cap + RDMA_BUFFER_BYTES;
    if (settings.memoryBytes().isPresent()) {
      budget = settings.memoryBytes().getAsLong() + cap - aggregator.largestCapBytes();
      options += " " + option(Settings.MEMORY, budget);
    }
    if (ExecutorLayout.isInContainer(conf)
        && !OffHeapHeadroom.canRequestArena(conf, SparkVersionCheck.current())) {
      options += " " + OffHeapHeadroom.overheadOption(conf, budget, aggregator.largestCapBytes());
    }
    return Optional.of(options + ", since map output had no room in memory");
  }

  private static String option(String key, long bytes) {
    return "--conf " + key + "=" + (bytes + MIB - 1) / MIB + "m";
  }

  /** An executor's share of the largest stage, up to its heap, and at least twice what it had. */
  private long wantedCapBytes() {
    long largestStage =
        aggregator.snapshot().stages().stream()
            .mapToLong(stage -> rawBytes(stage.counts()))
            .max()
            .orElse(0);
    long share = largestStage / Math.max(1, aggregator.mostExecutors());
    long heap =
        ExecutorLayout.isLocal(conf)
            ? Runtime.getRuntime().maxMemory()
            : OffHeapHeadroom.executorMemory(conf);
    long rounded = (share / SIZE_STEP + 1) * SIZE_STEP;
    return Math.max(2 * aggregator.largestCapBytes(), Math.min(rounded, heap));
  }

  private static long rawBytes(Map<String, Long> counts) {
    return counts.getOrDefault(Counter.WRITTEN_TO_MEMORY.metricName(), 0L)
        + ASSUMED_COMPRESSION * counts.getOrDefault(Counter.WRITTEN_TO_FILES.metricName(), 0L);
  }

  private Optional<String> forTransport() {
    if (ReadTransport.TCP.bytes(overview.totals())
        <= ReadTransport.allBytes(overview.totals()) / 4) {
      return Optional.empty();
    }
    if (settings.transport() == TransportType.TCP) {
      return Optional.of(
          "--conf " + Settings.TRANSPORT + "=auto, where executors share a host or have RDMA");
    }
    return settings.transport() == TransportType.AUTO
            && DeploymentModes.rdmaForbidden(conf).isEmpty()
        ? Optional.of("RDMA between the hosts, which were read by TCP; run the jar's doctor on one")
        : Optional.empty();
  }
}
