package dev.slipstream.ui;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.report.ApplicationOverview;
import dev.slipstream.report.ApplicationOverview.Sample;
import dev.slipstream.report.EndOfRunSummary;
import dev.slipstream.report.ReadTransport;
import dev.slipstream.report.SlipstreamEvent.Stage;
import dev.slipstream.report.UiSnapshot;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.spark.util.Utils;

/** The tab's content. */
final class SlipstreamPage {
  private SlipstreamPage() {}

  static String render(UiSnapshot snapshot) {
    ApplicationOverview overview = snapshot.overview();
    return SafeHtml.of(
            "<div id='slipstream-summary'>%s</div><div class='row'>%s%s</div><div class='row'>%s%s</div>%s%s"
                + "<p><small>Slipstream %s</small></p>",
            SafeHtml.each("<p>%s</p>", EndOfRunSummary.whatRan(overview)),
            half("Bytes read, by transport", SvgCharts.bytesByWay(overview.totals())),
            half("Arena use and evictions", arena(overview)),
            half("Which executor reaches which", links(overview)),
            half("Models", models(overview)),
            section("Fallbacks", fallbacks(overview)),
            section("Stages", stages(snapshot.stages())),
            overview.version())
        .toString();
  }

  private static SafeHtml section(String title, SafeHtml content) {
    return SafeHtml.of("<h4 class='mt-3'>%s</h4>%s", title, content);
  }

  private static SafeHtml half(String title, SafeHtml content) {
    return SafeHtml.of("<div class='col-xl-6'>%s</div>", section(title, content));
  }

  private static SafeHtml note(String text) {
    return SafeHtml.of("<p>%s</p>", text);
  }

  private static SafeHtml arena(ApplicationOverview overview) {
    long cap = overview.samples().stream().mapToLong(Sample::capBytes).max().orElse(0);
    if (cap == 0) {
      return note("No executor has an arena.");
    }
    String evicted = Utils.bytesToString(overview.total(Counter.EVICTED));
    return SafeHtml.of(
        "%s<div>%s%s%s</div>",
        SvgCharts.arena(overview.samples()),
        TransportColors.key(TransportColors.MEMORY, "in use, on all executors"),
        TransportColors.key(TransportColors.QUIET, "cap: " + Utils.bytesToString(cap)),
        TransportColors.key(TransportColors.EVICTED, "evicted so far: " + evicted));
  }

  private static SafeHtml links(ApplicationOverview overview) {
    if (overview.transports().isEmpty()) {
      return note("No executor has read another yet.");
    }
    int shown = overview.executors().size();
    String cut =
        overview.executorCount() > shown
            ? " These are the first %d of %d executors; the table counts all."
                .formatted(shown, overview.executorCount())
            : "";
    return SafeHtml.of(
        "%s%s%s",
        SvgCharts.links(overview),
        note("Each row reads the columns." + cut),
        SafeHtml.table(
            "slipstream-transports",
            List.of("Transport", "Times chosen", "Why no better one"),
            overview.transports().stream().map(SlipstreamPage::transportRow)));
  }

  private static List<?> transportRow(ApplicationOverview.Cause cause) {
    SafeHtml key = TransportColors.key(TransportColors.ofTransport(cause.what()), cause.what());
    return List.of(key, count(cause.times()), cause.why());
  }

  private static SafeHtml models(ApplicationOverview overview) {
    Stream<Counter> shown =
        Stream.of(
            Counter.GPU_ROWS, Counter.CPU_ROWS, Counter.GRAPH_CAPTURES, Counter.GRAPH_REPLAYS);
    return SafeHtml.table(
        "slipstream-models",
        List.of("Rows on the GPU", "Rows on the CPU", "Graph captures", "Graph replays"),
        Stream.of(shown.map(counter -> count(overview.total(counter))).toList()));
  }

  private static SafeHtml fallbacks(ApplicationOverview overview) {
    if (overview.fallbacks().isEmpty()) {
      return note("None.");
    }
    return SafeHtml.table(
        "slipstream-fallbacks",
        List.of("What happened", "Times", "Why"),
        overview.fallbacks().stream()
            .map(cause -> List.of(cause.what(), count(cause.times()), cause.why())));
  }

  private static SafeHtml stages(List<Stage> stages) {
    if (stages.isEmpty()) {
      return note("No stage has shuffled or run a model yet.");
    }
    return SafeHtml.table(
        "slipstream-stages",
        List.of(
            "Stage",
            "To memory",
            "To files",
            "Read",
            "By transport",
            "Fallbacks",
            "GPU rows",
            "CPU rows",
            "Replays"),
        stages.stream()
            .sorted(Comparator.comparingInt(Stage::id).thenComparingInt(Stage::attempt).reversed())
            .map(SlipstreamPage::row));
  }

  private static List<?> row(Stage stage) {
    ToLongFunction<Counter> value =
        counter -> stage.counts().getOrDefault(counter.metricName(), 0L);
    return List.of(
        SafeHtml.of(
            "<a href='../stages/stage/?id=%d&amp;attempt=%d'>%d%s</a>",
            stage.id(),
            stage.attempt(),
            stage.id(),
            stage.attempt() > 0 ? " (retry " + stage.attempt() + ")" : ""),
        size(value.applyAsLong(Counter.WRITTEN_TO_MEMORY)),
        size(value.applyAsLong(Counter.WRITTEN_TO_FILES)),
        size(ReadTransport.allBytes(stage.counts())),
        SvgCharts.shares(stage.counts()),
        countOrBlank(value.applyAsLong(Counter.READ_FALLBACKS)),
        countOrBlank(value.applyAsLong(Counter.GPU_ROWS)),
        countOrBlank(value.applyAsLong(Counter.CPU_ROWS)),
        countOrBlank(value.applyAsLong(Counter.GRAPH_REPLAYS)));
  }

  private static String size(long bytes) {
    return bytes == 0 ? "" : Utils.bytesToString(bytes);
  }

  private static String countOrBlank(long number) {
    return number == 0 ? "" : count(number);
  }

  private static String count(long number) {
    return String.format(Locale.ROOT, "%,d", number);
  }
}
