package dev.slipstream.report;

import java.util.List;
import java.util.Map;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.jspecify.annotations.Nullable;

/**
 * Slipstream's line in the event log. Users keep those logs, so the names of this class, of its
 * components and of theirs are a format: add to them, and change none.
 *
 * @param stages each replaces any earlier one of the same attempt
 * @param overview replaces any earlier one
 */
public record SlipstreamEvent(
    int format, List<Stage> stages, @Nullable ApplicationOverview overview)
    implements SparkListenerEvent {
  public static final int FORMAT = 1;

  /**
   * All that one attempt at a stage has counted so far.
   *
   * @param counts by the metric's name, without zeros
   */
  public record Stage(int id, int attempt, Map<String, Long> counts) {}
}
