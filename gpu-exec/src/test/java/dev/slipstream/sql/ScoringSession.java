package dev.slipstream.sql;

import com.codahale.metrics.MetricRegistry;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.sql.engine.ExecutorEngines;
import dev.slipstream.sql.exec.PredictExec;
import dev.slipstream.sql.nearest.exec.NearestSearchExec;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper;
import scala.jdk.javaapi.CollectionConverters;

/** A local Spark session with the SQL functions. Only one can be open at a time. */
final class ScoringSession implements AutoCloseable {
  static final Path MODELS = Path.of("src/test/resources/models").toAbsolutePath();

  static final MemoryBudget BUDGET = MemoryBudget.unlimited();

  final SparkSession spark;

  /** The rows of a query, and the metrics of its batching operators. */
  record QueryResult(List<Row> rows, Map<String, Long> metrics) {
    long count(Enum<?> metric) {
      return metrics.getOrDefault(metric.name(), 0L);
    }

    long rowsScored() {
      return count(EngineMetrics.Stat.GPU_ROWS) + count(EngineMetrics.Stat.CPU_ROWS);
    }
  }

  ScoringSession(GpuMode mode) {
    this(mode, 1);
  }

  ScoringSession(GpuMode mode, int taskCpus) {
    this(mode, Map.of("spark.task.cpus", taskCpus));
  }

  ScoringSession(GpuMode mode, Map<String, Object> settings) {
    spark =
        SparkSession.builder()
            .master("local[4]")
            .config("spark.ui.enabled", "false")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.sql.warehouse.dir", "target/warehouse")
            .config("spark.plugins", Plugin.class.getName())
            .config("spark.sql.extensions", SlipstreamExtensions.class.getName())
            .config(GpuSettings.MODE, mode.toString())
            .config(GpuSettings.SLOTS, "1")
            .config(settings)
            .getOrCreate();
  }

  /** Replaces {@code @name(} with a call of that model. */
  Dataset<Row> sql(String query) {
    return spark.sql(
        query.replaceAll("@([a-z-]+)\\(", "onnx_predict('" + MODELS + "/$1/model.onnx', "));
  }

  QueryResult run(String query) {
    Dataset<Row> result = sql(query);
    List<Row> rows = result.collectAsList();
    Map<String, Long> metrics = new HashMap<>();
    for (SparkPlan node : operatorsOf(result)) {
      if (node instanceof PredictExec || node instanceof NearestSearchExec) {
        CollectionConverters.asJava(node.metrics())
            .forEach((name, metric) -> metrics.merge(name, metric.value(), Long::sum));
      }
    }
    return new QueryResult(rows, metrics);
  }

  static List<SparkPlan> operatorsOf(Dataset<Row> result) {
    return ScalaCollections.toList(
        new AdaptiveSparkPlanHelper() {}.collectWithSubqueries(
            result.queryExecution().executedPlan(),
            scala.PartialFunction$.MODULE$.<SparkPlan, SparkPlan>fromFunction(node -> node)));
  }

  Object value(String query) {
    return run(query).rows().get(0).get(0);
  }

  void with(String key, String value, Runnable body) {
    spark.conf().set(key, value);
    try {
      body.run();
    } finally {
      spark.conf().unset(key);
    }
  }

  @Override
  public void close() {
    spark.stop();
  }

  /** The part of the real plugin that these tests need. */
  public static final class Plugin implements SparkPlugin, ExecutorPlugin {
    private ExecutorEngines engines;

    @Override
    public DriverPlugin driverPlugin() {
      return null;
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return this;
    }

    @Override
    public void init(PluginContext context, Map<String, String> fromDriver) {
      engines = ExecutorEngines.start(context, BUDGET, new ExecutorCounters(new MetricRegistry()));
    }

    @Override
    public void shutdown() {
      engines.close();
    }
  }
}
