package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;

/**
 * The Spark application that times nearest-neighbour joins: {@code FOLDER WARM_UPS RUNS} for the
 * benchmark, or {@code FOLDER} alone for the demo. It leaves its tables there for {@code
 * nearest.py}.
 */
public final class NearestTimer {
  /** So many queries, joined with so many items. */
  record JoinSize(int queries, int items) {
    @Override
    public String toString() {
      return String.format(Locale.ROOT, "%,d x %,d", queries, items);
    }
  }

  static final JoinSize HEADLINE = new JoinSize(400, 20_000);
  static final List<JoinSize> LITTLE_TO_GAIN =
      List.of(new JoinSize(1, 1_000_000), new JoinSize(10, 10));
  static final JoinSize LARGE = new JoinSize(10_000, 200_000);
  static final List<JoinSize> TENFOLD =
      List.of(new JoinSize(1000, 100_000), new JoinSize(1000, 1_000_000));
  static final String ON = "the join";
  static final String OFF = "turned off";

  private static final int SHORT_JOB_REPEATS = 3;
  private static final int DIMENSIONS = 384;
  private static final String QUERY =
      "SELECT q.id AS query, d.id AS item FROM queries q JOIN docs d EXACT NEAREST 10 BY SIMILARITY vector_cosine_similarity(q.v, d.v)";

  private final SparkSession spark;
  private final Path folder;

  private NearestTimer(SparkSession spark, Path folder) {
    this.spark = spark;
    this.folder = folder;
    spark
        .udf()
        .register(
            "random_vector",
            (UDF1<Long, float[]>) NearestTimer::randomVector,
            DataTypes.createArrayType(DataTypes.FloatType, false));
  }

  public static void main(String[] arguments) throws IOException, TimeoutException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      NearestTimer timer = new NearestTimer(spark, Path.of(arguments[0]));
      if (arguments.length == 1) {
        timer.demo();
      } else {
        System.out.println("Spark " + spark.version());
        timer.benchmark(Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]));
      }
    }
  }

  private void demo() {
    use(HEADLINE);
    System.out.println(QUERY);
    Timed first = run(true);
    for (int warmUp = 0; warmUp < SHORT_JOB_REPEATS; warmUp++) {
      run(true);
    }
    Timed stock = run(false);
    Timed ours = run(true);
    requireEqual(ours, stock);
    System.out.printf(
        Locale.ROOT,
        "%s vectors of %d floats: the %,d rows are equal.%nStock Spark %.1f s, Slipstream %.2f s once warm (%.1f s the first time): %.0fx%n",
        HEADLINE,
        DIMENSIONS,
        ours.rows.size(),
        stock.seconds,
        ours.seconds,
        first.seconds,
        stock.seconds / ours.seconds);
  }

  private void benchmark(int warmUps, int runs) throws TimeoutException {
    use(LARGE);
    time(LARGE, true, warmUps, runs);
    spark.sql(QUERY).write().parquet(folder.resolve("slipstream").toString());
    use(HEADLINE);
    // Stock Spark's run is long enough to warm itself up.
    requireEqual(
        time(HEADLINE, true, SHORT_JOB_REPEATS * warmUps, SHORT_JOB_REPEATS * runs),
        time(HEADLINE, false, 0, 1));
    for (JoinSize size : LITTLE_TO_GAIN) {
      use(size);
      for (int run = -warmUps; run < SHORT_JOB_REPEATS * runs; run++) {
        requireEqual(time(size, true, run), time(size, false, run));
      }
    }
    AtomicLong peakBytes = new AtomicLong();
    spark
        .sparkContext()
        .addSparkListener(
            new SparkListener() {
              @Override
              public void onTaskEnd(SparkListenerTaskEnd task) {
                peakBytes.accumulateAndGet(
                    task.taskMetrics().peakOnHeapExecutionMemory(), Math::max);
              }
            });
    for (JoinSize size : TENFOLD) {
      use(size);
      time(size, true, warmUps, runs);
      spark.sparkContext().listenerBus().waitUntilEmpty();
      System.out.println(size + ": a task held at most " + (peakBytes.getAndSet(0) >> 20) + " MiB");
    }
  }

  private record Timed(Set<Row> rows, double seconds) {}

  private Timed time(JoinSize size, boolean enabled, int warmUps, int runs) {
    for (int run = -warmUps; run < runs - 1; run++) {
      time(size, enabled, run);
    }
    return time(size, enabled, runs - 1);
  }

  /** A run with a negative number only warms up. */
  private Timed time(JoinSize size, boolean enabled, int number) {
    Timed timed = run(enabled);
    if (number >= 0) {
      System.out.println(
          String.join(
              "\t",
              JobTimer.RUN,
              enabled ? ON : OFF,
              size.toString(),
              Double.toString(timed.seconds)));
    }
    return timed;
  }

  private Timed run(boolean enabled) {
    spark.conf().set("spark.slipstream.sql.nearest.enabled", enabled);
    long startNanos = System.nanoTime();
    List<Row> rows = spark.sql(QUERY).collectAsList();
    double seconds = (System.nanoTime() - startNanos) / 1e9;
    return new Timed(new HashSet<>(rows), seconds);
  }

  private static void requireEqual(Timed ours, Timed stock) {
    if (ours.rows.isEmpty() || !ours.rows.equals(stock.rows)) {
      throw new IllegalStateException("the rows are not stock Spark's");
    }
  }

  private void use(JoinSize size) {
    table("queries", size.queries, "-1 - id");
    table("docs", size.items, "id");
  }

  private void table(String name, int rows, String seed) {
    Path files = folder.resolve(name + "-" + rows);
    if (!Files.exists(files.resolve("_SUCCESS"))) {
      spark
          .range(rows)
          .selectExpr("id", "random_vector(" + seed + ") AS v")
          .write()
          .mode("overwrite")
          .parquet(files.toString());
    }
    spark.read().parquet(files.toString()).createOrReplaceTempView(name);
  }

  private static float[] randomVector(Long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] vector = new float[DIMENSIONS];
    for (int axis = 0; axis < DIMENSIONS; axis++) {
      vector[axis] = (float) random.nextGaussian();
    }
    return vector;
  }
}
