package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * What {@code bin/benchmark} runs.
 *
 * <p>Each contender is an application of its own with Kryo, by default on two local executors of
 * one core and 2 GiB. A time is that of the whole job. Every run hashes all of its rows, and the
 * benchmark fails if two contenders disagree.
 */
public final class Benchmark {
  static final Path JAR = SparkApplication.ROOT.resolve("benchmarks/target/benchmarks.jar");

  private final BenchmarkOptions options;
  private final BenchmarkResults results;

  private Benchmark(BenchmarkOptions options) {
    this.options = options;
    results = new BenchmarkResults(options.master, options.scale);
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    BenchmarkOptions options;
    try {
      options = BenchmarkOptions.parse(List.of(arguments));
      if (!options.isLocal() && !Files.isExecutable(usersSubmit())) {
        throw new IllegalArgumentException(
            "a cluster needs SPARK_HOME, set to the Spark 4 that you submit with");
      }
    } catch (IllegalArgumentException e) {
      System.err.println("benchmark: " + e.getMessage());
      System.exit(2);
      return;
    }
    if (!options.isLocal()) {
      // A cluster's manager chooses the local folders.
      new Benchmark(options).run(SparkSetup.TUNED);
      return;
    }
    Path tmpfs = Files.createTempDirectory(Path.of("/dev/shm"), "slipstream-benchmark");
    try {
      new Benchmark(options).run(SparkSetup.TUNED.with("spark.local.dir", tmpfs.toString()));
    } finally {
      SparkApplication.delete(tmpfs);
    }
  }

  private static Path usersSubmit() {
    return Path.of(System.getenv().getOrDefault("SPARK_HOME", "/nowhere"), "bin/spark-submit")
        .toAbsolutePath();
  }

  private void run(SparkSetup tuned) throws IOException, InterruptedException {
    for (BenchmarkPart part : options.parts) {
      SetupComparison comparison = new SetupComparison();
      if (part == BenchmarkPart.TPCH) {
        // In an application of its own, so that no contender is warmed by it.
        comparison.run(
            "tpch: data",
            application(part, SparkSetup.STOCK, "data"),
            new JobSchedule(0, 0),
            List.of());
      }
      try (ShuffleService service =
          part == BenchmarkPart.SERVICE && options.isLocal()
              ? ShuffleService.start(options.out)
              : null) {
        int number = 0;
        for (BenchmarkPart.ApplicationRun run : part.runs(tuned, options.peers, options.scale)) {
          if (!options.includes(run.contender())) {
            continue;
          }
          SparkApplication application =
              application(part, run.contender(), Integer.toString(number++));
          if (service != null) {
            application.set("spark.shuffle.service.port", Integer.toString(service.port()));
          }
          comparison.run(run.contender().name(), application, part.schedule, run.jobs());
        }
      }
      results.add(part, comparison);
      // After each part, so that a later failure loses nothing.
      results.writeTo(options.out);
    }
    results.print();
    System.out.printf(
        "%nAll results are equal. results.json and results.svg are in %s%n", options.out);
  }

  private SparkApplication application(BenchmarkPart part, SparkSetup contender, String name)
      throws IOException {
    SparkApplication application =
        new SparkApplication(options.out.resolve("logs/" + part.label() + "-" + name))
            .set("spark.master", options.master)
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set(JobTimer.SCALE, Double.toString(options.scale));
    if (!options.isLocal()) {
      application.submittedBy(usersSubmit()).withJar(tpchJar());
    }
    if (part == BenchmarkPart.TPCH) {
      application.set(JobTimer.TPCH_FOLDER, options.tpchFolder());
    }
    if (part == BenchmarkPart.COMET) {
      application.through(
          List.of(
              "env",
              "SPARK_JARS=" + SparkApplication.TOOLS.resolve("spark-4.1/jars"),
              "SPARK_DRIVER_CLASS_PATH="
                  + contender.settings().getOrDefault("spark.driver.extraClassPath", "")));
    }
    application.set(part.settings()).set(options.settings).set(contender.settings());
    return switch (contender.jar()) {
      case NONE -> application;
      case SHUFFLE ->
          application.withPlugin(SparkApplication.shuffleJar(SparkApplication.pluginJar()));
      case FULL -> application.withPlugin();
      case UNUSED -> application.withJar(SparkApplication.pluginJar());
    };
  }

  private static Path tpchJar() throws IOException {
    try (Stream<Path> jars = Files.list(SparkApplication.SPARK_JARS)) {
      return jars.filter(jar -> jar.getFileName().toString().startsWith("tpch-"))
          .findAny()
          .orElseThrow();
    }
  }
}
