package dev.slipstream;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.report.ExecutorReporter;
import dev.slipstream.report.ReportAggregator;
import dev.slipstream.shuffle.ExecutorShuffleEnv;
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
final class SlipstreamExecutorPlugin implements ExecutorPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(SlipstreamExecutorPlugin.class);

  private volatile @Nullable ExecutorShuffleEnv shuffle;
  private volatile @Nullable ExecutorEngines engines;
  private volatile @Nullable ExecutorReporter reporter;

  @Override
  public void init(PluginContext context, Map<String, String> fromDriver) {
    PluginEnablement decisions = PluginEnablement.of(fromDriver);
    if (!decisions.runs()) {
      return;
    }
    if (!decisions.version().equals(BuildInfo.CURRENT.version())) {
      LOG.warn(ReportAggregator.versionsDiffer(decisions.version(), BuildInfo.CURRENT.version()));
    }
    Settings settings = Settings.from(context.conf());
    NativeLibrarySetup.prepare(settings);
    ExecutorCounters counters = new ExecutorCounters(context.metricRegistry());
    MemoryBudget budget = OffHeapHeadroom.budget(context.conf(), OffHeapHeadroom.Host.current());
    budget.publish(counters::gauge);
    if (BuildInfo.CURRENT.hasModels()) {
      engines = ExecutorEngines.start(context, budget, counters);
    }
    if (decisions.runsShuffle()) {
      shuffle = ExecutorShuffleEnv.start(context, settings, budget, counters);
    }
    reporter = ExecutorReporter.start(context, counters);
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
