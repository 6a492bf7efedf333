package dev.slipstream.report;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import java.io.IOException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.TaskContext;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.util.ThreadUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends an executor's reports to the driver: once a second, and with a stage's last tasks, so that
 * the counts are there when the stage ends. An idle executor sends nothing.
 */
public final class ExecutorReporter implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ExecutorReporter.class);
  private static final long PERIOD_MILLIS = 1000;
  private static final long SHORTEST_GAP_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
  private static final int LAST_TASKS = 32;

  private final PluginContext context;
  private final ExecutorCounters counters;
  private final ScheduledExecutorService timer =
      ThreadUtils.newDaemonSingleThreadScheduledExecutor("slipstream-reporter");
  private final AtomicInteger runningTasks = new AtomicInteger();
  private volatile boolean stageIsEnding;
  private volatile long sentNanos = System.nanoTime();
  private long sentArenaBytes = -1;

  private ExecutorReporter(PluginContext context, ExecutorCounters counters) {
    this.context = context;
    this.counters = counters;
  }

  public static ExecutorReporter start(PluginContext context, ExecutorCounters counters) {
    ExecutorReporter reporter = new ExecutorReporter(context, counters);
    var unused =
        reporter.timer.scheduleWithFixedDelay(
            reporter::send, 0, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
    return reporter;
  }

  public void taskStarted(TaskContext task) {
    runningTasks.incrementAndGet();
    stageIsEnding = task.partitionId() >= task.numPartitions() - LAST_TASKS;
  }

  /** Spark calls this before it tells the driver that the task has ended. */
  public void taskEnded() {
    boolean idle = runningTasks.updateAndGet(count -> Math.max(0, count - 1)) == 0;
    if (stageIsEnding || (idle && System.nanoTime() - sentNanos > SHORTEST_GAP_NANOS)) {
      send();
    }
  }

  private synchronized void send() {
    long used = counters.gaugeValue(Counter.ARENA_USED);
    ExecutorEventBuffer.Entries entries = counters.events().take();
    if (entries.isEmpty() && used == sentArenaBytes) {
      return;
    }
    sentArenaBytes = used;
    sentNanos = System.nanoTime();
    try {
      long cap = counters.gaugeValue(Counter.ARENA_CAP);
      ExecutorReport report = new ExecutorReport(context.executorID(), used, cap, entries);
      context.send(report.encode(BuildInfo.CURRENT.version()));
    } catch (IOException | RuntimeException e) {
      LOG.info("Cannot report to the driver: {}", e.toString());
    }
  }

  @Override
  public void close() {
    timer.shutdownNow();
  }
}
