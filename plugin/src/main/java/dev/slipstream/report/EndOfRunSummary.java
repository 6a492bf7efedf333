package dev.slipstream.report;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.util.Utils;

/** The few lines that end an application's log. */
public final class EndOfRunSummary {
  private EndOfRunSummary() {}

  public static List<String> of(ReportAggregator aggregator, SparkConf conf) {
    List<String> lines = new ArrayList<>(whatRan(aggregator.overview()));
    new TuningAdvice(aggregator, conf).line().ifPresent(lines::add);
    return lines.stream().map(line -> "Slipstream: " + line).toList();
  }

  public static List<String> whatRan(ApplicationOverview overview) {
    List<String> lines = new ArrayList<>();
    lines.add(whyNotOurShuffle(overview).orElseGet(() -> shuffle(overview)));
    long onGpu = overview.total(Counter.GPU_ROWS);
    long onCpu = overview.total(Counter.CPU_ROWS);
    if (onGpu + onCpu > 0) {
      lines.add(
          String.format(
              Locale.ROOT,
              "Models ran %,d rows on the GPU (%,d graphs captured, %,d replays) and %,d on the CPU.",
              onGpu,
              overview.total(Counter.GRAPH_CAPTURES),
              overview.total(Counter.GRAPH_REPLAYS),
              onCpu));
    }
    return lines;
  }

  static Optional<String> whyNotOurShuffle(ApplicationOverview overview) {
    return Stream.of(FallbackKinds.OTHER_SHUFFLE, FallbackKinds.STOCK_SHUFFLE)
        .flatMap(what -> overview.whyFellBack(what).map(why -> what + ": " + why).stream())
        .findFirst();
  }

  private static String shuffle(ApplicationOverview overview) {
    long toMemory = overview.total(Counter.WRITTEN_TO_MEMORY);
    long toFiles = overview.total(Counter.WRITTEN_TO_FILES);
    Map<String, Long> totals = overview.totals();
    String reads =
        Stream.of(ReadTransport.values())
            .filter(transport -> transport.bytes(totals) > 0)
            .map(each -> Utils.bytesToString(each.bytes(totals)) + " by " + each.label())
            .collect(Collectors.joining(", "));
    if (toMemory + toFiles == 0 && reads.isEmpty()) {
      return "Nothing was shuffled.";
    }
    return "The shuffle wrote %s to memory and %s to files, and read %s."
        .formatted(
            Utils.bytesToString(toMemory),
            Utils.bytesToString(toFiles),
            reads.isEmpty() ? "nothing" : reads);
  }
}
