package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/**
 * Runs one of our timers and a PySpark script on the same cores, and keeps the times that they
 * print.
 *
 * <p>Each side is an application of its own in local mode, with a task for each core and the same
 * heap. Slipstream has its defaults, with the GPU off. PySpark runs on the Spark that its package
 * contains, which may be older than ours. The jobs with no model show what that changes.
 */
final class PySparkComparison {
  static final String SLIPSTREAM = "Slipstream";
  static final String PYSPARK = "PySpark";
  private static final int CORES = Runtime.getRuntime().availableProcessors();
  private static final String MASTER = "local[" + CORES + "]";
  private static final String HEAP = "2g";

  private record TimedCase(String contender, String job, String layout) {}

  private final Map<TimedCase, List<Double>> seconds = new LinkedHashMap<>();
  private final Path folder;
  private final Path script;
  private final Path python;

  /** Empties the folder {@code name} of the build. The script has that name too. */
  PySparkComparison(String name, Path environment) throws IOException {
    folder = SparkApplication.ROOT.resolve("benchmarks/target/" + name);
    script = SparkApplication.ROOT.resolve("benchmarks/src/main/python/" + name + ".py");
    python = environment.resolve("bin/python");
    SparkApplication.delete(folder);
    Files.createDirectories(folder);
  }

  String dataFolder() {
    return folder.resolve("data").toString();
  }

  /**
   * Each takes the data's folder, the warm-ups and the runs. The script also checks the answers.
   */
  void timeBoth(Class<?> timer, int warmUps, int runs) throws IOException, InterruptedException {
    runSlipstream(timer, List.of(dataFolder(), Integer.toString(warmUps), Integer.toString(runs)));
    System.out.println("\n" + PYSPARK);
    runPython("time", dataFolder(), Integer.toString(warmUps), Integer.toString(runs));
    System.out.printf(
        "%nAll results are equal. %d cores, Java %s; medians of %d runs after %d to warm up.%n",
        CORES, Runtime.version(), runs, warmUps);
  }

  private void runSlipstream(Class<?> timer, List<String> arguments)
      throws IOException, InterruptedException {
    System.out.println("\n" + SLIPSTREAM);
    SparkApplication application =
        new SparkApplication(folder.resolve("slipstream"))
            .withPlugin()
            .through(List.of("env", "SPARK_SUBMIT_OPTS=-Xmx" + HEAP))
            .set("spark.master", MASTER)
            .set("spark.slipstream.gpu.mode", "off");
    int status =
        application.run(
            timer.getName(),
            Benchmark.JAR,
            arguments,
            Duration.ofHours(1),
            line -> take(SLIPSTREAM, line));
    requireSuccess(status, application.folder().resolve("driver.log"));
  }

  void runPython(String... arguments) throws IOException, InterruptedException {
    Path log = folder.resolve("python.log");
    ProcessBuilder builder =
        new ProcessBuilder(python.toString(), script.toString())
            .directory(folder.toFile())
            .redirectError(log.toFile());
    builder.command().addAll(List.of(arguments));
    Map<String, String> environment = builder.environment();
    environment.keySet().removeAll(List.of("SPARK_HOME", "SPARK_CONF_DIR", "PYTHONPATH"));
    environment.putIfAbsent("SPARK_LOCAL_IP", "127.0.0.1");
    environment.put("JAVA_HOME", System.getProperty("java.home"));
    environment.put("ORT_DISABLE_TELEMETRY", "1");
    environment.put("PYSPARK_PYTHON", python.toString());
    environment.put("PYSPARK_DRIVER_PYTHON", python.toString());
    environment.put(
        "PYSPARK_SUBMIT_ARGS",
        "--master %s --driver-memory %s -c spark.ui.enabled=false pyspark-shell"
            .formatted(MASTER, HEAP));
    Process process = builder.start();
    try (BufferedReader output = process.inputReader(StandardCharsets.UTF_8)) {
      output.lines().forEach(line -> take(PYSPARK, line));
      requireSuccess(process.waitFor(), log);
    } finally {
      process.destroy();
    }
  }

  private static void requireSuccess(int status, Path log) throws IOException {
    if (status != 0) {
      throw new IOException("the benchmark failed; see " + log);
    }
  }

  private void take(String contender, String line) {
    String[] fields = line.split("\t", -1);
    if (!fields[0].equals(JobTimer.RUN)) {
      System.out.println("  " + line);
      return;
    }
    double time = Double.parseDouble(fields[3]);
    System.out.printf(Locale.ROOT, "  %s, %s: %.2f s%n", fields[2], fields[1], time);
    seconds
        .computeIfAbsent(new TimedCase(contender, fields[1], fields[2]), first -> new ArrayList<>())
        .add(time);
  }

  void printTimes(String title, String layout) {
    System.out.printf("%n%-36s %8s %13s%n", title, "median s", "range s");
    seconds.forEach(
        (entry, times) -> {
          if (entry.layout.equals(layout)) {
            System.out.printf(
                Locale.ROOT,
                "  %-34s %8.2f %8.2f-%.2f%n",
                entry.contender + ", " + entry.job,
                SetupComparison.median(times),
                Collections.min(times),
                Collections.max(times));
          }
        });
  }

  double median(String contender, String job, String layout) {
    return SetupComparison.median(
        Objects.requireNonNull(seconds.get(new TimedCase(contender, job, layout))));
  }

  /** Our best job over PySpark's best, among those of the layouts. */
  double speedUp(List<String> ours, List<String> theirs) {
    return best(PYSPARK, theirs) / best(SLIPSTREAM, ours);
  }

  private double best(String contender, List<String> layouts) {
    return seconds.entrySet().stream()
        .filter(timed -> timed.getKey().contender.equals(contender))
        .filter(timed -> layouts.contains(timed.getKey().layout))
        .filter(timed -> !timed.getKey().job.equals(ScoringTimer.NO_MODEL))
        .mapToDouble(timed -> SetupComparison.median(timed.getValue()))
        .min()
        .orElseThrow();
  }
}
