package dev.slipstream.benchmarks;

import dev.slipstream.harness.ExecutorProbe;
import dev.slipstream.harness.MemoryFootprint;
import dev.slipstream.harness.SparkApplication;
import dev.slipstream.harness.Tpch;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * The Spark application that times jobs: {@code SCHEDULE JOB...}. It knows nothing of the plugin
 * but its metrics, and reports to {@link SetupComparison} in lines of tab-separated fields.
 */
public final class JobTimer {
  static final String SCALE = "spark.benchmark.scale";
  static final String TPCH_FOLDER = "spark.benchmark.tpch.folder";

  /** The jobs to warm up with, between commas, if they are not those that are timed. */
  static final String WARM_UP_JOBS = "spark.benchmark.warmUpJobs";

  static final String PROGRESS = "progress";
  static final String RUN = "run";
  static final String METRIC = "metric";
  static final String FOOTPRINT = "footprint";
  static final String DRIVER_HEAP = "driverHeapBytes";

  /**
   * Reported as a job: from the start of the driver's JVM to the result of {@link
   * BenchmarkJobs#TINY}.
   */
  static final String START_TO_RESULT = "start-to-result";

  private static final long CLEAN_UP_MILLIS = 300;

  private final SparkSession spark;
  private final JobSchedule schedule;
  private final double scale;
  private final TaskCosts costs;

  private JobTimer(SparkSession spark, JobSchedule schedule) {
    this.spark = spark;
    this.schedule = schedule;
    scale = spark.sparkContext().getConf().getDouble(SCALE, 1);
    costs = TaskCosts.of(spark.sparkContext());
  }

  public static void main(String[] arguments) throws Exception {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      new JobTimer(spark, JobSchedule.parse(arguments[0]))
          .run(List.of(arguments).subList(1, arguments.length));
    }
  }

  private void run(List<String> jobs) throws Exception {
    SparkContext context = spark.sparkContext();
    ExecutorProbe.await(context);
    SparkConf conf = context.getConf();
    if (conf.contains(TPCH_FOLDER)) {
      Tpch.createViews(spark, conf.get(TPCH_FOLDER), scale, step -> report(PROGRESS, step));
    }
    List<String> warmUpJobs =
        conf.contains(WARM_UP_JOBS) ? List.of(conf.get(WARM_UP_JOBS).split(",", -1)) : jobs;
    for (int pass = 1; pass <= schedule.warmUps(); pass++) {
      report(PROGRESS, "warm-up " + pass + " of " + schedule.warmUps());
      for (String job : warmUpJobs) {
        BenchmarkJobs.run(spark, job.replace(BenchmarkJobs.TENFOLD, ""), scale);
        cleanUp();
      }
    }
    for (int pass = 0; pass < schedule.runs(); pass++) {
      for (String job : jobs) {
        time(job);
      }
    }
    if (context.master().equals(SparkApplication.LOCAL_CLUSTER)) {
      ExecutorProbe.onEach(context, () -> MemoryFootprint.ofThisProcess().fields())
          .forEach(fields -> report(FOOTPRINT, fields));
    }
  }

  private void time(String job) throws Exception {
    Map<String, Long> before = costs.soFar();
    long startNanos = System.nanoTime();
    String digest = BenchmarkJobs.run(spark, job, scale);
    report(RUN, job, (System.nanoTime() - startNanos) / 1e9, digest);
    if (job.equals(BenchmarkJobs.TINY)) {
      report(RUN, START_TO_RESULT, ManagementFactory.getRuntimeMXBean().getUptime() / 1e3, digest);
    }
    costs
        .soFar()
        .forEach((name, value) -> report(METRIC, job, name, value - before.getOrDefault(name, 0L)));
    cleanUp().ifPresent(bytes -> report(METRIC, job, DRIVER_HEAP, bytes));
  }

  /** Returns the driver's live heap just before Spark drops the last job's shuffles. */
  private OptionalLong cleanUp() throws InterruptedException {
    if (!schedule.collectsGarbage()) {
      return OptionalLong.empty();
    }
    System.gc();
    long live = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    Thread.sleep(CLEAN_UP_MILLIS);
    return OptionalLong.of(live);
  }

  private static void report(Object... fields) {
    System.out.println(Stream.of(fields).map(String::valueOf).collect(Collectors.joining("\t")));
  }
}
