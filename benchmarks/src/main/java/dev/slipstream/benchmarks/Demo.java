package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** What {@code bin/demo} runs. Its argument is {@code shm}, {@code device} or {@code guest}. */
public final class Demo {
  private static final Path FOLDER = SparkApplication.ROOT.resolve("benchmarks/target/demo");
  private static final String STOCK = "Stock Spark";
  private static final String SLIPSTREAM = "Slipstream";

  private final SetupComparison comparison = new SetupComparison();
  private final String scale;
  private final List<String> jobs;

  private Demo(String scale, List<String> jobs) {
    this.scale = scale;
    this.jobs = jobs;
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    switch (arguments[0]) {
      case "shm" ->
          new Demo("0.3", List.of(BenchmarkJobs.LINEITEM, "q3", "q9", "q18"))
              .compare("shm", Map.of());
      case "device" ->
          new Demo("0.05", List.of(BenchmarkJobs.LINEITEM, "q3"))
              .compare("verbs", Map.of("spark.slipstream.shuffle.transport", "verbs"));
      case "guest" -> new Demo("0.005", List.of(BenchmarkJobs.LINEITEM)).checkInGuest();
      default -> throw new IllegalArgumentException("no such demo: " + arguments[0]);
    }
    System.out.printf("%nScoring a neural network that scikit-learn exported to ONNX:%n%n");
    runLocally(
        ScoringDemo.class,
        "scoring",
        SparkApplication.ROOT.resolve("gpu-exec/src/test/resources/models/sklearn-mlp"));
    System.out.printf(
        "%nA nearest-neighbour join, for which stock Spark takes about a minute:%n%n");
    runLocally(NearestTimer.class, "nearest", FOLDER.resolve("vectors"));
  }

  private static void runLocally(Class<?> main, String name, Path argument)
      throws IOException, InterruptedException {
    SparkApplication application =
        new SparkApplication(FOLDER.resolve(name)).withPlugin().set("spark.master", "local[2]");
    int status =
        application.run(
            main.getName(),
            Benchmark.JAR,
            List.of(argument.toString()),
            Duration.ofMinutes(15),
            line -> System.out.println("  " + line));
    if (status != 0) {
      throw new IOException(name + " failed; see " + application.folder().resolve("driver.log"));
    }
  }

  private void compare(String transport, Map<String, String> settings)
      throws IOException, InterruptedException {
    generateData();
    comparison.run(STOCK, application("stock"), new JobSchedule(2, 3), jobs);
    comparison.run(
        SLIPSTREAM,
        application("slipstream").withPlugin().set(settings),
        new JobSchedule(2, 3),
        jobs);

    System.out.printf("%nThe rows are equal. Medians of 3 runs, after 2 warm-ups:%n%n");
    System.out.printf(
        "%-22s %8s %11s %9s  %s%n", "", "stock", SLIPSTREAM, "speed-up", "bytes by transport");
    for (String job : jobs) {
      double stock = comparison.median(STOCK, job);
      double ours = comparison.median(SLIPSTREAM, job);
      System.out.printf(
          Locale.ROOT,
          "%-22s %6.2f s %9.2f s %8.2fx  %s%n",
          job,
          stock,
          ours,
          stock / ours,
          comparison.bytesByTransport(SLIPSTREAM, job));
    }
    requireBytesBy(transport);
  }

  private void checkInGuest() throws IOException, InterruptedException {
    System.out.println(
        "This host has no RDMA device, so Slipstream runs in an emulated guest with Soft-RoCE. That takes some minutes.");
    generateData();
    comparison.run(STOCK, application("stock"), new JobSchedule(0, 1), jobs);
    SparkApplication guest =
        application("slipstream")
            .withPlugin()
            .set("spark.slipstream.shuffle.transport", "verbs")
            .inGuest();
    comparison.run(SLIPSTREAM, guest, new JobSchedule(0, 1), jobs);
    System.out.printf("%nThe rows are equal. Emulated times say nothing about speed.%n");
    jobs.forEach(
        job -> System.out.println(job + ": " + comparison.bytesByTransport(SLIPSTREAM, job)));
    requireBytesBy("verbs");
  }

  /** In an application of its own, so that neither contender is warmed by it. */
  private void generateData() throws IOException, InterruptedException {
    System.out.println(
        "TPC-H at scale "
            + scale
            + ", on two executors of one core and 2 GiB each. Broadcast joins are off, since at this scale they would replace most shuffles.");
    if (!Files.exists(dataFolder().resolve("region/_SUCCESS"))) {
      comparison.run(
          "Data",
          application("data").set("spark.master", "local[*]"),
          new JobSchedule(0, 0),
          List.of());
    }
  }

  private Path dataFolder() {
    return FOLDER.resolve("tpch-" + scale);
  }

  private SparkApplication application(String name) {
    return new SparkApplication(FOLDER.resolve(name))
        .set("spark.sql.autoBroadcastJoinThreshold", "-1")
        // As on a real cluster. Without it, stock Spark would be held to TCP.
        .set("spark.shuffle.readHostLocalDisk", "true")
        .set(JobTimer.TPCH_FOLDER, dataFolder().toString())
        .set(JobTimer.SCALE, scale);
  }

  private void requireBytesBy(String transport) {
    if (jobs.stream().allMatch(job -> comparison.bytesRead(SLIPSTREAM, job, transport) == 0)) {
      throw new IllegalStateException(
          "no bytes came by "
              + transport
              + "; the logs in "
              + FOLDER.resolve("slipstream")
              + " say why");
    }
  }
}
