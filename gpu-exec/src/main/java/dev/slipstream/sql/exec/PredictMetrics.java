package dev.slipstream.sql.exec;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Objects;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import scala.Option;

/** What the SQL tab shows of one {@link PredictExec}. */
final class PredictMetrics implements EngineMetrics, Serializable {
  private static final long serialVersionUID = 1;

  private final HashMap<String, SQLMetric> metrics = new HashMap<>();

  /** Executors copy plans too, and have no context. They never run the copy. */
  PredictMetrics(Option<SparkContext> context) {
    if (context.isEmpty()) {
      return;
    }
    SparkContext spark = context.get();
    for (Stat stat : Stat.values()) {
      SQLMetric metric =
          stat == Stat.COPY_NANOS || stat == Stat.COMPUTE_NANOS
              ? SQLMetrics.createNanoTimingMetric(spark, describe(stat), -1)
              : SQLMetrics.createMetric(spark, describe(stat));
      metrics.put(stat.name(), metric);
    }
    for (CpuReason reason : CpuReason.values()) {
      metrics.put(
          reason.name(), SQLMetrics.createMetric(spark, "rows on the CPU: " + describe(reason)));
    }
  }

  private static String describe(Stat stat) {
    return switch (stat) {
      case GPU_ROWS -> "rows on the GPU";
      case CPU_ROWS -> "rows on the CPU";
      case BATCHES -> "batches";
      case CAPTURES -> "graph captures";
      case REPLAYS -> "graph replays";
      case PADDING_ROWS -> "rows of padding";
      case COPY_NANOS -> "copy time";
      case COMPUTE_NANOS -> "compute time";
    };
  }

  private static String describe(CpuReason reason) {
    return switch (reason) {
      case GPU_OFF -> "the GPU is turned off";
      case NO_GPU -> "no usable GPU";
      case UNSUPPORTED_MODEL -> "the GPU path lacks an operator";
      case OUT_OF_GPU_MEMORY -> "out of GPU memory";
      case GPU_FAILURE -> "the GPU failed";
    };
  }

  scala.collection.immutable.Map<String, SQLMetric> byKey() {
    return ScalaCollections.map(metrics);
  }

  @Override
  public void add(Stat stat, long amount) {
    add(stat.name(), amount);
  }

  @Override
  public void ranOnCpu(CpuReason reason, long rows) {
    add(reason.name(), rows);
  }

  private void add(String key, long amount) {
    Objects.requireNonNull(metrics.get(key)).add(amount);
  }
}
