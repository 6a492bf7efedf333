package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/**
 * What {@code bin/benchmark scoring} and {@code trees} run. Its arguments are that word and a conda
 * environment with PySpark. {@code scoring.py} and {@code trees.py} describe the data and the
 * peers.
 */
public final class ScoringBenchmark {
  private static final int ROWS = 1_000_000;
  private static final int WARM_UPS = 2;
  private static final int RUNS = 5;

  private ScoringBenchmark() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    PySparkComparison contest = new PySparkComparison(arguments[0], Path.of(arguments[1]));
    System.out.println("Writing the model and " + ROWS + " rows.");
    contest.runPython("prepare", contest.dataFolder(), Integer.toString(ROWS));
    contest.timeBoth(ScoringTimer.class, WARM_UPS, RUNS);
    for (String layout : ScoringTimer.LAYOUTS) {
      contest.printTimes("features as " + layout, layout);
      printSpeedUp("  Slipstream", contest, List.of(layout));
    }
    printSpeedUp("\nEach on its better table, Slipstream", contest, ScoringTimer.LAYOUTS);
  }

  private static void printSpeedUp(String label, PySparkComparison contest, List<String> layouts) {
    System.out.printf(
        Locale.ROOT, "%s: %.2fx PySpark's best tuning%n", label, contest.speedUp(layouts, layouts));
  }
}
