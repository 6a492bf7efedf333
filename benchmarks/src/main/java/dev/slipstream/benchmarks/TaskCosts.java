package dev.slipstream.benchmarks;

import dev.slipstream.harness.ExecutorProbe;
import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/** Running totals of what an application's tasks have used, as its driver sees them. */
final class TaskCosts extends SparkListener {
  static final String CPU_NANOS = "taskCpuNanos";
  static final String LOOPBACK_BYTES = "loopbackBytes";
  static final String WRITTEN_BYTES = "writtenBytes";
  private static final String TOTAL = "total.";

  private final SparkContext context;
  private final Map<String, Long> totals = new ConcurrentHashMap<>();

  private TaskCosts(SparkContext context) {
    this.context = context;
  }

  static TaskCosts of(SparkContext context) {
    TaskCosts costs = new TaskCosts(context);
    context.addSparkListener(costs);
    return costs;
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd end) {
    TaskMetrics task = end.taskMetrics();
    if (task != null) {
      totals.merge(CPU_NANOS, task.executorCpuTime(), Long::sum);
      totals.merge(WRITTEN_BYTES, task.shuffleWriteMetrics().bytesWritten(), Long::sum);
      totals.merge("blocks", task.shuffleReadMetrics().totalBlocksFetched(), Long::sum);
      totals.merge("records", task.shuffleReadMetrics().recordsRead(), Long::sum);
      totals.merge("remoteBytes", task.shuffleReadMetrics().remoteBytesRead(), Long::sum);
    }
  }

  Map<String, Long> soFar() throws IOException, TimeoutException {
    context.listenerBus().waitUntilEmpty();
    Map<String, Long> all = new TreeMap<>(totals);
    ExecutorProbe.ownMetrics()
        .forEach(
            (name, value) -> {
              if (name.startsWith(TOTAL + "shuffle.")) {
                all.put(name.substring(TOTAL.length()), value);
              }
            });
    if (context.master().equals(SparkApplication.LOCAL_CLUSTER)) {
      for (String line : Files.readAllLines(Path.of("/proc/net/dev"))) {
        String[] fields = line.strip().split("[:\\s]+", -1);
        if (fields[0].equals("lo")) {
          all.put(LOOPBACK_BYTES, Long.valueOf(fields[1]));
        }
      }
    }
    return all;
  }
}
