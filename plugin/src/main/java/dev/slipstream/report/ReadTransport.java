package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import java.util.Map;
import java.util.stream.Stream;

/** The transports by which a reducer gets bytes, as people call them, best first. */
public enum ReadTransport {
  LOCAL("own memory", Counter.READ_LOCAL),
  SHM("shared memory", Counter.READ_SHM),
  VERBS("verbs", Counter.READ_VERBS),
  FABRIC("libfabric", Counter.READ_FABRIC),
  RENDEZVOUS("RDMA messages", Counter.READ_RENDEZVOUS),
  FILES("files on the host", Counter.READ_FILES),
  TCP("TCP", Counter.READ_TCP);

  private final String label;
  private final Counter counter;

  ReadTransport(String label, Counter counter) {
    this.label = label;
    this.counter = counter;
  }

  public String label() {
    return label;
  }

  public long bytes(Map<String, Long> counts) {
    return counts.getOrDefault(counter.metricName(), 0L);
  }

  public static long allBytes(Map<String, Long> counts) {
    return Stream.of(values()).mapToLong(transport -> transport.bytes(counts)).sum();
  }
}
