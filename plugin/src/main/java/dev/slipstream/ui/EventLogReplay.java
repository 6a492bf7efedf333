package dev.slipstream.ui;

import dev.slipstream.report.ApplicationOverview;
import dev.slipstream.report.SlipstreamEvent;
import dev.slipstream.report.UiSnapshot;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.jspecify.annotations.Nullable;

/** Puts a snapshot together from an event log. */
final class EventLogReplay extends SparkListener {
  private final Map<List<Integer>, SlipstreamEvent.Stage> stages = new LinkedHashMap<>();
  private @Nullable ApplicationOverview overview;

  @Override
  public void onOtherEvent(SparkListenerEvent other) {
    if (!(other instanceof SlipstreamEvent event) || event.format() > SlipstreamEvent.FORMAT) {
      return;
    }
    for (SlipstreamEvent.Stage stage : event.stages()) {
      stages.put(List.of(stage.id(), stage.attempt()), stage);
      if (stages.size() > UiSnapshot.MAX_STAGES) {
        stages.remove(stages.keySet().iterator().next());
      }
    }
    if (event.overview() != null) {
      overview = event.overview();
    }
  }

  Optional<UiSnapshot> snapshot() {
    return Optional.ofNullable(overview)
        .map(last -> new UiSnapshot(last, List.copyOf(stages.values())));
  }
}
