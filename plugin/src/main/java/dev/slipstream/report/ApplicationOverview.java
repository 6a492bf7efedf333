package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The whole application so far. Its size does not grow with the cluster or with time. It is part of
 * the format of {@link SlipstreamEvent}.
 *
 * @param totals by the metric's name, without zeros
 * @param executors the first few, among which {@code links} are
 * @param transports by transport and why no better one was used, how often it was chosen
 */
public record ApplicationOverview(
    String version,
    Map<String, Long> totals,
    int executorCount,
    List<String> executors,
    List<PeerLink> links,
    List<Cause> transports,
    List<Cause> fallbacks,
    List<Sample> samples) {

  /** How one executor last reached another. */
  public record PeerLink(String reader, String owner, String transport) {}

  /** Something that happened so many times for one reason. */
  public record Cause(String what, String why, long times) {}

  /**
   * The arenas of all live executors together.
   *
   * @param usedBytes the most since the sample before
   * @param evictedBytes since the application began
   */
  public record Sample(long timeMillis, long usedBytes, long capBytes, long evictedBytes) {}

  public long total(Counter counter) {
    return totals.getOrDefault(counter.metricName(), 0L);
  }

  /** The commonest cause of one of {@link FallbackKinds}. */
  public Optional<String> whyFellBack(String what) {
    return fallbacks.stream()
        .filter(cause -> cause.what.equals(what))
        .max(Comparator.comparingLong(Cause::times))
        .map(Cause::why);
  }
}
