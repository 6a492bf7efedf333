package dev.slipstream.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.harness.Footprint;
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
final class Results {
  private static final String TPCH_TOTAL = "all 22 queries";

  /** One job's timings. Stock's comes first. */
  record Race(Part part, String job, List<Timing> timings) {
    double stockSeconds() {
      return timings.get(0).median();
    }
  }

  private final String master;
  private final double scale;
  private final List<Race> races = new ArrayList<>();
  private final Map<String, Footprint> footprints = new LinkedHashMap<>();

  Results(String master, double scale) {
    this.master = master;
    this.scale = scale;
  }

  void add(Part part, Contest contest) {
    add(part, contest.timings());
    for (Timing timing : contest.timings()) {
      Footprint footprint = contest.footprint(timing.contender());
      if (footprint.privateBytes() > 0) {
        footprints.put(part.label() + ": " + timing.contender(), footprint);
      }
    }
  }

  void add(Part part, List<Timing> timings) {
    List<Timing> all = new ArrayList<>();
    if (part == Part.TPCH) {
      groups(timings, Timing::contender)
          .forEach(queries -> all.add(Timing.total(TPCH_TOTAL, queries)));
    }
    timings.forEach(timing -> all.add(floorAsContender(timing)));
    groups(all, Timing::job).forEach(race -> races.add(new Race(part, race.get(0).job(), race)));
  }

  private static Timing floorAsContender(Timing timing) {
    return timing.job().endsWith(Jobs.NO_SHUFFLE)
        ? new Timing(
            timing.job().replace(Jobs.NO_SHUFFLE, ""),
            "no shuffle",
            timing.seconds(),
            timing.metrics())
        : timing;
  }

  private static Collection<List<Timing>> groups(
      List<Timing> timings, java.util.function.Function<Timing, String> key) {
    return timings.stream()
        .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()))
        .values();
  }

  void print() {
    for (Race race : races) {
      System.out.printf(
          "%n%-32s %8s %13s %9s %7s %8s%n",
          race.part.label() + ": " + race.job,
          "median s",
          "range s",
          "speed-up",
          "CPU s",
          "wire MB");
      for (Timing timing : race.timings) {
        System.out.printf(
            Locale.ROOT,
            "  %-30s %8.2f %13s %8.2fx %7.2f %8.1f  %s%n",
            timing.contender(),
            timing.median(),
            String.format(Locale.ROOT, "%.2f-%.2f", timing.fastest(), timing.slowest()),
            race.stockSeconds() / timing.median(),
            timing.metric(Costs.CPU_NANOS) / 1e9,
            Math.max(timing.metric(Costs.LOOPBACK_BYTES), timing.metric("remoteBytes")) / 1e6,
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
        races.stream()
            .flatMap(race -> race.timings.stream().map(timing -> row(race, timing)))
            .toList());
    json.put("footprints", footprints);
    Files.createDirectories(folder);
    new ObjectMapper()
        .writerWithDefaultPrettyPrinter()
        .writeValue(folder.resolve("results.json").toFile(), json);
    Files.writeString(folder.resolve("results.svg"), Chart.of(races));
  }

  private static Map<String, Object> row(Race race, Timing timing) {
    Map<String, Object> row = new LinkedHashMap<>();
    row.put("part", race.part.label());
    row.put("job", race.job);
    row.put("contender", timing.contender());
    row.put("seconds", timing.seconds());
    row.put("medianSeconds", timing.median());
    row.put("speedUp", race.stockSeconds() / timing.median());
    row.put("metrics", timing.metrics());
    return row;
  }
}
