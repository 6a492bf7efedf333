package dev.slipstream.report;

import java.util.List;

/** What the tab shows. */
public record UiSnapshot(ApplicationOverview overview, List<SlipstreamEvent.Stage> stages) {
  /** As many as Spark's UI keeps by default. */
  public static final int MAX_STAGES = 1000;
}
