package dev.slipstream.common.metrics;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import dev.slipstream.common.metrics.ExecutorEventBuffer.StageId;
import java.util.Objects;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;

/**
 * One executor's counters, kept in Spark's metrics system and noted by stage for the driver. Any
 * thread may use them.
 */
public final class ExecutorCounters {
  private final MetricRegistry registry;
  private final ExecutorEventBuffer events = new ExecutorEventBuffer();

  public ExecutorCounters(MetricRegistry registry) {
    this.registry = registry;
    // Spark drops a plugin's registry if it is empty after start-up.
    for (Counter counter : Counter.values()) {
      registry.counter(counter.metricName());
    }
  }

  public void add(Counter counter, long amount) {
    if (amount == 0) {
      return;
    }
    registry.counter(counter.metricName()).inc(amount);
    TaskContext task = TaskContext.get();
    StageId stage =
        task == null
            ? ExecutorEventBuffer.NO_STAGE
            : new StageId(task.stageId(), task.stageAttemptNumber());
    events.count(stage, counter, amount);
  }

  /** Counts a read that had to change its source. */
  public void readFellBack(String what, Exception cause) {
    add(Counter.READ_FALLBACKS, 1);
    events.fellBack(what, Objects.requireNonNullElse(cause.getMessage(), cause.toString()));
  }

  public long get(Counter counter) {
    return registry.counter(counter.metricName()).getCount();
  }

  public void gauge(String name, LongSupplier value) {
    registry.register(name, (Gauge<Long>) value::getAsLong);
  }

  /** Zero if there is no such gauge. */
  public long gaugeValue(String name) {
    return registry.getMetrics().get(name) instanceof Gauge<?> gauge ? (Long) gauge.getValue() : 0;
  }

  public ExecutorEventBuffer events() {
    return events;
  }

  @Override
  public String toString() {
    return Stream.of(Counter.values())
        .map(counter -> counter.metricName() + "=" + get(counter))
        .collect(Collectors.joining(", "));
  }
}
