package dev.slipstream.shuffle.transport;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.FrameReader;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/**
 * What the parts of one reader share.
 *
 * @param frames makes a reader of the shuffle's frames
 */
public record ReadContext(
    TaskContext context,
    ShuffleReadMetricsReporter metrics,
    ExecutorCounters counters,
    Supplier<FrameReader> frames,
    AtomicLong waitedNanos) {
  /** The metric is in milliseconds, and most waits are far shorter than one. */
  public void countWait(long nanos) {
    long millisBefore = TimeUnit.NANOSECONDS.toMillis(waitedNanos.getAndAdd(nanos));
    metrics.incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(waitedNanos.get()) - millisBefore);
  }

  /** As in Spark, what comes from this host is local. Spark's fetch keeps the metrics itself. */
  public void countRead(Counter counter, long bytes, long blocks) {
    counters.add(counter, bytes);
    if (counter == Counter.READ_LOCAL
        || counter == Counter.READ_SHM
        || counter == Counter.READ_FILES) {
      metrics.incLocalBytesRead(bytes);
      metrics.incLocalBlocksFetched(blocks);
    } else if (counter != Counter.READ_TCP) {
      metrics.incRemoteBytesRead(bytes);
      metrics.incRemoteBlocksFetched(blocks);
    }
  }
}
