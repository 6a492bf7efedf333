package dev.slipstream.benchmarks;

import dev.slipstream.benchmarks.NearestTimer.JoinSize;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;

/**
 * What {@code bin/benchmark nearest} runs. Its argument is a conda environment with PySpark and
 * Faiss.
 *
 * <p>It joins random vectors by their cosine. Spark's times are those of whole queries, from
 * Parquet files to collected rows. Spark's own plan runs in the same application, with our join
 * turned off. {@code nearest.py} describes the other peers.
 */
public final class NearestBenchmark {
  private static final int WARM_UPS = 1;
  private static final int RUNS = 3;

  private final PySparkComparison contest;

  private NearestBenchmark(PySparkComparison contest) {
    this.contest = contest;
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    PySparkComparison contest = new PySparkComparison("nearest", Path.of(arguments[0]));
    contest.timeBoth(NearestTimer.class, WARM_UPS, RUNS);
    new NearestBenchmark(contest).report();
  }

  private void report() {
    reportBesideStock(NearestTimer.HEADLINE);
    NearestTimer.LITTLE_TO_GAIN.forEach(this::reportBesideStock);
    contest.printTimes(NearestTimer.LARGE.toString(), NearestTimer.LARGE.toString());
    printSpeedUp(NearestTimer.LARGE, PySparkComparison.PYSPARK, "Faiss alone");
    printSpeedUp(NearestTimer.LARGE, PySparkComparison.PYSPARK, "mapInArrow");
    NearestTimer.TENFOLD.forEach(size -> contest.printTimes(size.toString(), size.toString()));
    System.out.printf(
        Locale.ROOT,
        "  Ten times the items take %.1f times as long.%n",
        ours(NearestTimer.TENFOLD.get(1)) / ours(NearestTimer.TENFOLD.get(0)));
  }

  private void reportBesideStock(JoinSize size) {
    contest.printTimes(size.toString(), size.toString());
    printSpeedUp(size, PySparkComparison.SLIPSTREAM, NearestTimer.OFF);
  }

  private void printSpeedUp(JoinSize size, String contender, String job) {
    System.out.printf(
        Locale.ROOT,
        "  Slipstream: %.2fx as fast as '%s'%n",
        contest.median(contender, job, size.toString()) / ours(size),
        job);
  }

  private double ours(JoinSize size) {
    return contest.median(PySparkComparison.SLIPSTREAM, NearestTimer.ON, size.toString());
  }
}
