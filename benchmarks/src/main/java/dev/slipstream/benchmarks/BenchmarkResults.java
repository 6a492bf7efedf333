package dev.slipstream.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.harness.MemoryFootprint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** What the benchmark has measured: as a table, as JSON and as a chart. */
final class BenchmarkResults {
  static final String NO_SHUFFLE = "no shuffle";
  private static final String TPCH_TOTAL = "all 22 queries";

  /** One job's timings. Stock's comes first. */
  record JobResult(BenchmarkPart part, String job, List<JobTiming> timings) {
    double stockSeconds() {
      return timings.get(0).median();
    }
  }

  private final String master;
  private final double scale;
  private final List<JobResult> jobResults = new ArrayList<>();
  private final Map<String, MemoryFootprint> footprints = new LinkedHashMap<>();

  BenchmarkResults(String master, double scale) {
    this.master = master;
    this.scale = scale;
  }

  void add(BenchmarkPart part, SetupComparison comparison) {
    add(part, comparison.timings());
    for (JobTiming timing : comparison.timings()) {
      MemoryFootprint footprint = comparison.footprint(timing.contender());
      if (footprint.privateBytes() > 0) {
        footprints.put(part.label() + ": " + timing.contender(), footprint);
      }
    }
  }

  void add(BenchmarkPart part, List<JobTiming> timings) {
    List<JobTiming> all = new ArrayList<>();
    if (part == BenchmarkPart.TPCH) {
      groups(timings, JobTiming::contender)
          .forEach(queries -> all.add(JobTiming.total(TPCH_TOTAL, queries)));
    }
    timings.forEach(timing -> all.add(floorAsContender(timing)));
    groups(all, JobTiming::job)
        .forEach(race -> jobResults.add(new JobResult(part, race.get(0).job(), race)));
  }

  private static JobTiming floorAsContender(JobTiming timing) {
    return timing.job().endsWith(BenchmarkJobs.NO_SHUFFLE)
        ? new JobTiming(
            timing.job().replace(BenchmarkJobs.NO_SHUFFLE, ""),
            timing.contender().equals(SparkSetup.STOCK.name())
                ? NO_SHUFFLE
                : timing.contender() + ", " + NO_SHUFFLE,
            timing.seconds(),
            timing.metrics())
        : timing;
  }

  private static Collection<List<JobTiming>> groups(
      List<JobTiming> timings, java.util.function.Function<JobTiming, String> key) {
    return timings.stream()
        .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()))
        .values();
  }

  void print() {
    for (JobResult result : jobResults) {
      System.out.printf(
          "%n%-32s %8s %13s %9s %7s %9s %8s%n",
          result.part.label() + ": " + result.job,
          "median s",
          "range s",
          "speed-up",
          "CPU s",
          "stored MB",
          "wire MB");
      for (JobTiming timing : result.timings) {
        System.out.printf(
            Locale.ROOT,
            "  %-30s %8.2f %13s %8.2fx %7.2f %9.1f %8.1f  %s%n",
            timing.contender(),
            timing.median(),
            String.format(Locale.ROOT, "%.2f-%.2f", timing.fastest(), timing.slowest()),
            result.stockSeconds() / timing.median(),
            timing.metric(TaskCosts.CPU_NANOS) / 1e9,
            timing.metric(TaskCosts.WRITTEN_BYTES) / 1e6,
            Math.max(timing.metric(TaskCosts.LOOPBACK_BYTES), timing.metric("remoteBytes")) / 1e6,
            timing.bytesByTransport());
      }
    }
    if (!footprints.isEmpty()) {
      System.out.printf(
          "%n%-42s %8s %13s%n", "MiB outside an executor's heap", "arena", "all else");
    }
    footprints.forEach(
        (name, held) ->
            System.out.printf(
                "  %-40s %8d %13d%n", name, held.arenaBytes() >> 20, held.privateBytes() >> 20));
  }

  void writeTo(Path folder) throws IOException {
    Map<String, Object> json = new LinkedHashMap<>();
    json.put("format", 1);
    json.put("master", master);
    json.put("scale", scale);
    json.put(
        "results",
        jobResults.stream()
            .flatMap(result -> result.timings.stream().map(timing -> row(result, timing)))
            .toList());
    json.put("footprints", footprints);
    Files.createDirectories(folder);
    new ObjectMapper()
        .writerWithDefaultPrettyPrinter()
        .writeValue(folder.resolve("results.json").toFile(), json);
    Files.writeString(folder.resolve("results.svg"), SpeedupChart.of(jobResults));
  }

  private static Map<String, Object> row(JobResult result, JobTiming timing) {
    Map<String, Object> row = new LinkedHashMap<>();
    row.put("part", result.part.label());
    row.put("job", result.job);
    row.put("contender", timing.contender());
    row.put("seconds", timing.seconds());
    row.put("medianSeconds", timing.median());
    row.put("speedUp", result.stockSeconds() / timing.median());
    row.put("metrics", timing.metrics());
    return row;
  }
}
