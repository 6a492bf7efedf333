package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/**
 * What {@code bin/benchmark embedding} runs. Its arguments are a conda environment with PySpark and
 * sentence-transformers, and the folder of the models. {@code embedding.py} describes the data and
 * the peer.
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
    for (String function : EmbeddingTimer.FUNCTIONS) {
      contest.printTimes(function, function);
      List<String> alone = List.of(function);
      System.out.printf(
          Locale.ROOT, "  Slipstream: %.2fx the best of these%n", contest.speedUp(alone, alone));
    }
  }
}
