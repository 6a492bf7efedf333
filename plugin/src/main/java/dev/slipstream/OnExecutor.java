package dev.slipstream;

import dev.slipstream.common.compat.Build;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.SpareMemory;
import dev.slipstream.common.metrics.Counters;
import dev.slipstream.report.Ledger;
import dev.slipstream.report.Reporter;
import dev.slipstream.shuffle.ExecutorShuffle;
import dev.slipstream.sql.engine.ExecutorEngines;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The plugin in an executor. */
final class OnExecutor implements ExecutorPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(OnExecutor.class);

  private volatile @Nullable ExecutorShuffle shuffle;
  private volatile @Nullable ExecutorEngines engines;
  private volatile @Nullable Reporter reporter;

  @Override
  public void init(PluginContext context, Map<String, String> fromDriver) {
    Orders orders = Orders.of(fromDriver);
    if (!orders.runs()) {
      return;
    }
    if (!orders.version().equals(Build.CURRENT.version())) {
      LOG.warn(Ledger.versionsDiffer(orders.version(), Build.CURRENT.version()));
    }
    Settings settings = Settings.from(context.conf());
    Unpacking.prepare(settings);
    Counters counters = new Counters(context.metricRegistry());
    MemoryBudget budget = SpareMemory.budget(context.conf(), SpareMemory.Host.current());
    budget.publish(counters::gauge);
    engines = ExecutorEngines.start(context, budget, counters);
    if (orders.runsShuffle()) {
      shuffle = ExecutorShuffle.start(context, settings, budget, counters);
    }
    reporter = Reporter.start(context, counters);
  }

  @Override
  public void onTaskStart() {
    if (reporter != null) {
      reporter.taskStarted(TaskContext.get());
    }
  }

  @Override
  public void onTaskSucceeded() {
    if (reporter != null) {
      reporter.taskEnded();
    }
  }

  @Override
  public void onTaskFailed(TaskFailedReason reason) {
    onTaskSucceeded();
  }

  @Override
  public void shutdown() {
    if (reporter != null) {
      reporter.close();
    }
    if (shuffle != null) {
      shuffle.close();
    }
    if (engines != null) {
      engines.close();
    }
  }
}
