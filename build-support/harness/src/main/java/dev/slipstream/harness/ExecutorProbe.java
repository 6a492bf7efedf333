package dev.slipstream.harness;

import java.io.Serializable;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function0;
import org.apache.spark.metrics.source.Source;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/** Looks inside each executor of a running application. */
public final class ExecutorProbe {
  private static final String METRICS_SOURCE = "plugin.dev.slipstream.SlipstreamPlugin";
  private static final Duration PATIENCE = Duration.ofMinutes(10);

  private ExecutorProbe() {}

  /** Waits for all executors of a {@code local-cluster}, and returns their number. */
  public static int await(SparkContext spark) throws InterruptedException {
    Matcher cluster = Pattern.compile("local-cluster\\[(\\d+),.*").matcher(spark.master());
    if (!cluster.matches()) {
      return 1;
    }
    int count = Integer.parseInt(cluster.group(1));
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (spark.getExecutorIds().size() < count) {
      if (System.nanoTime() - deadline > 0 || spark.isStopped()) {
        throw new IllegalStateException("the executors did not start");
      }
      Thread.sleep(100);
    }
    return count;
  }

  /** Runs the function once on each executor, which must have a single core. */
  public static <T> List<T> onEach(SparkContext spark, Function0<T> probe)
      throws InterruptedException {
    int count = await(spark);
    ClassTag<T> tag = ClassTag.apply(Object.class);
    JavaRDD<Integer> slots =
        JavaSparkContext.fromSparkContext(spark).parallelize(Collections.nCopies(count, 0), count);
    // A barrier stage runs all its tasks at once, so each takes another executor.
    JavaRDD<Integer> together =
        slots.rdd().barrier().mapPartitions(new Unchanged(), false, slots.classTag()).toJavaRDD();
    return JavaRDD.fromRDD(together.map(slot -> probe.call()).rdd(), tag).collect();
  }

  /** Slipstream's counters and gauges, summed over the executors. Empty with no plugin. */
  public static Map<String, Long> metrics(SparkContext spark) throws InterruptedException {
    Map<String, Long> sums = new TreeMap<>();
    onEach(spark, ExecutorProbe::ownMetrics)
        .forEach(own -> own.forEach((name, value) -> sums.merge(name, value, Long::sum)));
    return sums;
  }

  /** Slipstream's counters and gauges in the executor that calls this. */
  public static Map<String, Long> ownMetrics() {
    Map<String, Long> values = new TreeMap<>();
    for (Source source :
        CollectionConverters.asJava(
            SparkEnv.get().metricsSystem().getSourcesByName(METRICS_SOURCE))) {
      source
          .metricRegistry()
          .getCounters()
          .forEach((name, counter) -> values.put(name, counter.getCount()));
      source
          .metricRegistry()
          .getGauges()
          .forEach((name, gauge) -> values.put(name, (Long) gauge.getValue()));
    }
    return values;
  }

  private static final class Unchanged
      implements scala.Function1<
              scala.collection.Iterator<Integer>, scala.collection.Iterator<Integer>>,
          Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public scala.collection.Iterator<Integer> apply(scala.collection.Iterator<Integer> slot) {
      return slot;
    }
  }
}
