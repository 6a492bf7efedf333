package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/**
 * What {@code bin/benchmark embedding} runs. Its argument is a conda environment with PySpark.
 * {@code docs/scoring-benchmark.md} gives the method.
 */
public final class EmbeddingBenchmark {
  private static final int TEXTS = 1200;
  private static final int WARM_UPS = 1;
  private static final int RUNS = 3;

  private EmbeddingBenchmark() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    PySparkComparison contest = new PySparkComparison("embedding", Path.of(arguments[0]));
    contest.runPython("prepare", contest.dataFolder(), Integer.toString(TEXTS), arguments[1]);
    contest.timeBoth(EmbeddingTimer.class, WARM_UPS, RUNS);
    List<String> ours = List.of(EmbeddingTimer.LAYOUT);
    contest.printTimes("embed_text", EmbeddingTimer.LAYOUT);
    for (String layout : List.of("padded batches", "single texts", "sorted by length")) {
      contest.printTimes(layout, layout);
      System.out.printf(
          Locale.ROOT,
          "  Slipstream: %.2fx the best of these%n",
          contest.speedUp(ours, List.of(layout)));
    }
  }
}
