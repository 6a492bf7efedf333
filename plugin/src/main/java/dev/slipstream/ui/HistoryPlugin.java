package dev.slipstream.ui;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.report.UiSnapshot;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.status.AppHistoryServerPlugin;
import org.apache.spark.status.ElementTrackingStore;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.util.kvstore.KVIndex;
import org.slf4j.LoggerFactory;
import scala.collection.immutable.Seq;
import scala.runtime.BoxedUnit;

/** Gives the History Server the tab, for each log that has Slipstream's events. */
public final class HistoryPlugin implements AppHistoryServerPlugin {
  private static final String KEY = "snapshot";
  private static final ObjectMapper JSON =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  /** A snapshot in the server's store, which may be on disk and outlive the replay. */
  public static final class Stored {
    @KVIndex public String key = KEY;
    public String json = "";
  }

  @Override
  public Seq<SparkListener> createListeners(SparkConf conf, ElementTrackingStore store) {
    EventLogReplay replay = new EventLogReplay();
    store.onFlush(
        () -> {
          replay.snapshot().ifPresent(snapshot -> store.write(stored(snapshot)));
          return BoxedUnit.UNIT;
        });
    return ScalaCollections.of(List.of(replay));
  }

  private static Stored stored(UiSnapshot snapshot) {
    try {
      Stored stored = new Stored();
      stored.json = JSON.writeValueAsString(snapshot);
      return stored;
    } catch (JsonProcessingException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void setupUI(SparkUI ui) {
    var store = ui.store().store();
    try {
      if (store.count(Stored.class) > 0) {
        UiSnapshot snapshot = JSON.readValue(store.read(Stored.class, KEY).json, UiSnapshot.class);
        SlipstreamTab.attach(ui, () -> snapshot);
      }
    } catch (Exception e) {
      LoggerFactory.getLogger(HistoryPlugin.class).warn("Cannot show Slipstream's tab", e);
    }
  }
}
