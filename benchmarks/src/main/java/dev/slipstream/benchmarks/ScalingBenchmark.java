package dev.slipstream.benchmarks;

import dev.slipstream.harness.MemoryFootprint;
import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/**
 * What {@code bin/benchmark scaling} runs: the same jobs at their usual size, and at ten times it.
 */
public final class ScalingBenchmark {
  private static final Path FOLDER = SparkApplication.ROOT.resolve("benchmarks/target/scaling");
  private static final List<String> CONTENDERS = List.of("stock", "Slipstream");

  private static final double MIB = 1 << 20;

  private ScalingBenchmark() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    SetupComparison comparison = new SetupComparison();
    for (String size : List.of("", BenchmarkJobs.TENFOLD)) {
      for (String contender : CONTENDERS) {
        SparkApplication application =
            new SparkApplication(FOLDER.resolve(contender + size))
                .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer");
        if (!contender.equals("stock")) {
          // Room for the larger size, so that both take the same way.
          application.withPlugin().set("spark.slipstream.shuffle.memory", "4g");
        }
        List<String> jobs = BenchmarkJobs.SHUFFLES.stream().map(job -> job + size).toList();
        comparison.run(
            contender + size, application, new JobSchedule(2, size.isEmpty() ? 3 : 1), jobs);
      }
    }
    System.out.printf(
        "%nAll results are equal.%n%-36s %8s %8s %8s%n", "", "usual", "tenfold", "growth");
    for (String contender : CONTENDERS) {
      String larger = contender + BenchmarkJobs.TENFOLD;
      for (String job : BenchmarkJobs.SHUFFLES) {
        printRow(
            contender + ", " + job + ", s",
            comparison.median(contender, job),
            comparison.median(larger, job + BenchmarkJobs.TENFOLD));
      }
      MemoryFootprint usual = comparison.footprint(contender);
      MemoryFootprint tenfold = comparison.footprint(larger);
      if (usual.arenaBytes() > 0) {
        printRow(contender + ", arena, MiB", usual.arenaBytes() / MIB, tenfold.arenaBytes() / MIB);
      }
      printRow(
          contender + ", other native, MiB",
          usual.privateBytes() / MIB,
          tenfold.privateBytes() / MIB);
    }
  }

  private static void printRow(String label, double usual, double tenfold) {
    System.out.printf(
        Locale.ROOT, "%-36s %8.1f %8.1f %7.1fx%n", label, usual, tenfold, tenfold / usual);
  }
}
