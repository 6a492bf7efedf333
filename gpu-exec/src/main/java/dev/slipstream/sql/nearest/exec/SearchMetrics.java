package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.SearchListener.SearchCount;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Objects;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import scala.Option;

/** What the SQL tab shows of one {@link NearestSearchExec}. */
final class SearchMetrics implements Serializable {
  private static final long serialVersionUID = 1;

  private final HashMap<String, SQLMetric> metrics = new HashMap<>();

  /** Executors copy plans too, and have no context. They never run the copy. */
  SearchMetrics() {
    Option<SparkContext> spark = org.apache.spark.SparkContext$.MODULE$.getActive();
    if (spark.isDefined()) {
      for (SearchCount count : SearchCount.values()) {
        metrics.put(count.name(), SQLMetrics.createMetric(spark.get(), describe(count)));
      }
    }
  }

  private static String describe(SearchCount count) {
    return switch (count) {
      case GPU_PAIRS -> "pairs scored on the GPU";
      case CPU_PAIRS -> "pairs scored on the CPU";
      case EXACT_PAIRS -> "pairs ranked exactly";
      case CAPTURES -> "graph captures";
      case REPLAYS -> "graph replays";
    };
  }

  scala.collection.immutable.Map<String, SQLMetric> byKey() {
    return ScalaCollections.map(metrics);
  }

  void add(SearchCount count, long amount) {
    Objects.requireNonNull(metrics.get(count.name())).add(amount);
  }
}
