package dev.slipstream.common.metrics;

/** What an executor counts. {@code docs/reference/metrics.md} explains each. */
public enum Counter {
  WRITTEN_TO_MEMORY("shuffle.write.memoryBytes"),
  /** For lack of an arena or of room in it, or because a shuffle service must have files. */
  WRITTEN_TO_FILES("shuffle.write.fileBytes"),
  /** The files written for output that left the arena, or that Spark is to migrate. */
  EVICTED("shuffle.evictedBytes"),
  READ_LOCAL("shuffle.read.localBytes"),
  READ_SHM("shuffle.read.shmBytes"),
  READ_VERBS("shuffle.read.verbsBytes"),
  READ_FABRIC("shuffle.read.fabricBytes"),
  READ_RENDEZVOUS("shuffle.read.rendezvousBytes"),
  READ_TCP("shuffle.read.tcpBytes"),
  READ_FILES("shuffle.read.fileBytes"),
  READ_MERGED("shuffle.read.mergedReaders"),
  READ_FALLBACKS("shuffle.read.fallbacks"),
  REQUESTS_SERVED("shuffle.requestsServed"),
  GPU_ROWS("model.gpuRows"),
  CPU_ROWS("model.cpuRows"),
  GRAPH_CAPTURES("gpu.graphCaptures"),
  GRAPH_REPLAYS("gpu.graphReplays");

  // The arena's gauges.
  public static final String ARENA_CAP = "shuffle.arena.capBytes";
  public static final String ARENA_USED = "shuffle.arena.usedBytes";
  public static final String ARENA_COMMITTED = "shuffle.arena.committedBytes";

  private final String metricName;

  Counter(String metricName) {
    this.metricName = metricName;
  }

  public String metricName() {
    return metricName;
  }
}
