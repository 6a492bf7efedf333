package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What {@code bin/benchmark} runs. {@code docs/benchmarks.md} gives the method. */
public final class Benchmark {
  static final Path JAR = SparkApplication.ROOT.resolve("benchmarks/target/benchmarks.jar");

  private final Options options;
  private final Results results;

  private Benchmark(Options options) {
    this.options = options;
    results = new Results(options.master, options.scale);
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Options options;
    try {
      options = Options.parse(List.of(arguments));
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
      new Benchmark(options).run(Contender.TUNED);
      return;
    }
    Path tmpfs = Files.createTempDirectory(Path.of("/dev/shm"), "slipstream-benchmark");
    try {
      new Benchmark(options).run(Contender.TUNED.with("spark.local.dir", tmpfs.toString()));
    } finally {
      SparkApplication.delete(tmpfs);
    }
  }

  private static Path usersSubmit() {
    return Path.of(System.getenv().getOrDefault("SPARK_HOME", "/nowhere"), "bin/spark-submit")
        .toAbsolutePath();
  }

  private void run(Contender tuned) throws IOException, InterruptedException {
    for (Part part : options.parts) {
      Contest contest = new Contest();
      if (part == Part.TPCH) {
        // In an application of its own, so that no contender is warmed by it.
        contest.run(
            "tpch: data",
            application(part, Contender.STOCK, "data"),
            new Schedule(0, 0),
            List.of());
      }
      int number = 0;
      for (Part.Heat heat : part.heats(tuned, options.peers, options.scale)) {
        SparkApplication application =
            application(part, heat.contender(), Integer.toString(number++));
        contest.run(heat.contender().name(), application, part.schedule, heat.jobs());
      }
      results.add(part, contest);
      // After each part, so that a later failure loses nothing.
      results.writeTo(options.out);
    }
    results.print();
    System.out.printf(
        "%nAll results are equal. results.json and results.svg are in %s%n", options.out);
  }

  private SparkApplication application(Part part, Contender contender, String name)
      throws IOException {
    SparkApplication application =
        new SparkApplication(options.out.resolve("logs/" + part.label() + "-" + name))
            .set("spark.master", options.master)
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set(JobTimer.SCALE, Double.toString(options.scale));
    if (!options.isLocal()) {
      application.submittedBy(usersSubmit()).withJar(tpchJar());
    }
    if (part == Part.TPCH) {
      application.set(JobTimer.TPCH_FOLDER, options.tpchFolder());
    }
    application.set(options.settings).set(contender.settings());
    return contender.hasPlugin() ? application.withPlugin() : application;
  }

  private static Path tpchJar() throws IOException {
    try (Stream<Path> jars = Files.list(SparkApplication.SPARK_JARS)) {
      return jars.filter(jar -> jar.getFileName().toString().startsWith("tpch-"))
          .findAny()
          .orElseThrow();
    }
  }
}
