package dev.slipstream.benchmarks;

import dev.slipstream.harness.MemoryFootprint;
import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** Runs the same jobs in one application after another, and insists that their results agree. */
final class SetupComparison {
  private static final Duration LIMIT = Duration.ofHours(12);

  private record SetupAndJob(String contender, String job) {}

  private final Map<SetupAndJob, List<Double>> seconds = new LinkedHashMap<>();
  private final Map<SetupAndJob, Map<String, List<Double>>> metrics = new HashMap<>();
  private final Map<String, List<MemoryFootprint>> footprints = new HashMap<>();
  private final Map<String, String> digests = new HashMap<>();

  /** Running a contender again adds to its times. */
  void run(String contender, SparkApplication application, JobSchedule schedule, List<String> jobs)
      throws IOException, InterruptedException {
    System.out.println("\n" + contender);
    List<String> arguments = new ArrayList<>(List.of(schedule.argument()));
    arguments.addAll(jobs);
    int status =
        application
            .withJar(SparkApplication.HARNESS_JAR)
            .run(
                "dev.slipstream.benchmarks.JobTimer",
                Benchmark.JAR,
                arguments,
                LIMIT,
                line -> take(contender, line));
    if (status != 0) {
      throw new IOException(
          contender + " failed; see " + application.folder().resolve("driver.log"));
    }
  }

  private void take(String contender, String line) {
    String[] fields = line.split("\t", -1);
    switch (fields[0]) {
      case JobTimer.PROGRESS -> System.out.println("  " + fields[1]);
      case JobTimer.RUN ->
          takeRun(new SetupAndJob(contender, fields[1]), Double.parseDouble(fields[2]), fields[3]);
      case JobTimer.METRIC ->
          metrics
              .computeIfAbsent(new SetupAndJob(contender, fields[1]), entry -> new HashMap<>())
              .computeIfAbsent(fields[2], name -> new ArrayList<>())
              .add(Double.valueOf(fields[3]));
      case JobTimer.FOOTPRINT ->
          footprints
              .computeIfAbsent(contender, name -> new ArrayList<>())
              .add(new MemoryFootprint(Long.parseLong(fields[1]), Long.parseLong(fields[2])));
      default -> System.out.println("  " + line);
    }
  }

  private void takeRun(SetupAndJob entry, double time, String digest) {
    System.out.printf(Locale.ROOT, "  %s: %.2f s%n", entry.job, time);
    String expected =
        digests.computeIfAbsent(entry.job.replace(BenchmarkJobs.NO_SHUFFLE, ""), job -> digest);
    if (!digest.equals(expected)) {
      throw new IllegalStateException(
          "the results differ: " + entry + " gave " + digest + ", not " + expected);
    }
    seconds.computeIfAbsent(entry, first -> new ArrayList<>()).add(time);
  }

  /** In the order in which they first ran. */
  List<JobTiming> timings() {
    return seconds.keySet().stream().map(entry -> timing(entry.contender, entry.job)).toList();
  }

  private JobTiming timing(String contender, String job) {
    SetupAndJob entry = new SetupAndJob(contender, job);
    Map<String, Long> medians = new TreeMap<>();
    metrics
        .getOrDefault(entry, Map.of())
        .forEach((name, values) -> medians.put(name, (long) median(values)));
    medians.values().removeIf(value -> value == 0);
    return new JobTiming(job, contender, seconds.getOrDefault(entry, List.of()), medians);
  }

  double median(String contender, String job) {
    return timing(contender, job).median();
  }

  static double median(List<Double> seconds) {
    List<Double> times = seconds.stream().sorted().toList();
    return (times.get(times.size() / 2) + times.get((times.size() - 1) / 2)) / 2;
  }

  long bytesRead(String contender, String job, String way) {
    return timing(contender, job).bytesRead(way);
  }

  String bytesByTransport(String contender, String job) {
    return timing(contender, job).bytesByTransport();
  }

  /** The most that any of the contender's executors held when its jobs were done. */
  MemoryFootprint footprint(String contender) {
    return footprints.getOrDefault(contender, List.of()).stream()
        .reduce(
            new MemoryFootprint(0, 0),
            (one, other) ->
                new MemoryFootprint(
                    Math.max(one.privateBytes(), other.privateBytes()),
                    Math.max(one.arenaBytes(), other.arenaBytes())));
  }
}
