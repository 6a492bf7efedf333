package dev.slipstream.common;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One executor's counters, kept in Spark's metrics system. Any thread may use them. */
public final class Counters {
  private final MetricRegistry registry;

  public Counters(MetricRegistry registry) {
    this.registry = registry;
    // Spark drops a plugin's registry if it is empty after start-up.
    for (Counter counter : Counter.values()) {
      add(counter, 0);
    }
  }

  public void add(Counter counter, long amount) {
    registry.counter(counter.metricName()).inc(amount);
  }

  public long get(Counter counter) {
    return registry.counter(counter.metricName()).getCount();
  }

  public void gauge(String name, LongSupplier value) {
    registry.register(name, (Gauge<Long>) value::getAsLong);
  }

  @Override
  public String toString() {
    return Stream.of(Counter.values())
        .map(counter -> counter.metricName() + "=" + get(counter))
        .collect(Collectors.joining(", "));
  }
}
