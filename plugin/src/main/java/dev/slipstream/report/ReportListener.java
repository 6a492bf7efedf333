package dev.slipstream.report;

import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerStageCompleted;

/**
 * Tells the aggregator of lost executors, and writes it to the event log.
 *
 * <p>It shares the event log's queue, and so its thread, and writes to the log directly: an event
 * that is posted at the application's end comes too late for the bus.
 */
public final class ReportListener extends SparkListener {
  /** The overview is the large part, so a run of short stages does not repeat it. */
  private static final long OVERVIEW_GAP_NANOS = TimeUnit.SECONDS.toNanos(60);

  private final ReportAggregator aggregator;
  private final Consumer<SlipstreamEvent> log;
  private final LongSupplier clockNanos;
  private long overviewNanos;

  ReportListener(
      ReportAggregator aggregator, Consumer<SlipstreamEvent> log, LongSupplier clockNanos) {
    this.aggregator = aggregator;
    this.log = log;
    this.clockNanos = clockNanos;
    overviewNanos = clockNanos.getAsLong() - OVERVIEW_GAP_NANOS;
  }

  public static void attach(SparkContext spark, ReportAggregator aggregator) {
    if (spark.eventLogger().isDefined()) {
      SparkListener logger = spark.eventLogger().get();
      var listener = new ReportListener(aggregator, logger::onOtherEvent, System::nanoTime);
      spark.listenerBus().addToEventLogQueue(listener);
    } else {
      spark.addSparkListener(new ReportListener(aggregator, event -> {}, System::nanoTime));
    }
  }

  @Override
  public void onExecutorRemoved(SparkListenerExecutorRemoved removed) {
    aggregator.executorLeft(removed.executorId());
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted completed) {
    write(clockNanos.getAsLong() - overviewNanos >= OVERVIEW_GAP_NANOS);
  }

  @Override
  public void onApplicationEnd(SparkListenerApplicationEnd end) {
    write(true);
  }

  private void write(boolean withOverview) {
    List<SlipstreamEvent.Stage> stages = aggregator.takeChangedStages();
    if (withOverview) {
      overviewNanos = clockNanos.getAsLong();
    }
    if (withOverview || !stages.isEmpty()) {
      ApplicationOverview overview = withOverview ? aggregator.overview() : null;
      log.accept(new SlipstreamEvent(SlipstreamEvent.FORMAT, stages, overview));
    }
  }
}
