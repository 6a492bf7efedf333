package dev.slipstream.shuffle.transport;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/** What the parts of one reader share. */
public record ReadContext(
    TaskContext context,
    ShuffleReadMetricsReporter metrics,
    ExecutorCounters counters,
    AtomicLong waitedNanos) {
  public ReadContext(
      TaskContext context, ShuffleReadMetricsReporter metrics, ExecutorCounters counters) {
    this(context, metrics, counters, new AtomicLong());
  }

  /** The metric is in milliseconds, and most waits are far shorter than one. */
  public void countWait(long nanos) {
    long before = waitedNanos.getAndAdd(nanos);
    metrics.incFetchWaitTime(
        TimeUnit.NANOSECONDS.toMillis(before + nanos) - TimeUnit.NANOSECONDS.toMillis(before));
  }

  /** As in Spark, what comes from this host's memory or files is local. */
  public void countRead(Counter counter, long bytes, long blocks) {
    counters.add(counter, bytes);
    switch (counter) {
      case READ_TCP -> {
        // Spark's fetch keeps the task's metrics itself.
      }
      case READ_LOCAL, READ_SHM, READ_FILES -> {
        metrics.incLocalBytesRead(bytes);
        metrics.incLocalBlocksFetched(blocks);
      }
      default -> {
        metrics.incRemoteBytesRead(bytes);
        metrics.incRemoteBlocksFetched(blocks);
      }
    }
  }
}
