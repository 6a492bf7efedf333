package dev.slipstream.ui;

import dev.slipstream.report.ApplicationOverview;
import dev.slipstream.report.ApplicationOverview.Sample;
import dev.slipstream.report.ReadTransport;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.spark.util.Utils;

/** SVG, drawn on the server. Text takes the page's color, so a dark theme works. */
final class SvgCharts {
  private static final int WIDTH = 600;
  private static final int ROW = 24;
  private static final int LABELS = 130;
  private static final int PLOT_HEIGHT = 150;
  private static final int AXIS = 80;
  private static final int STAGE_BAR = 240;

  private SvgCharts() {}

  private static SafeHtml svg(String id, String title, int width, int height, SafeHtml content) {
    return SafeHtml.of(
        "<svg id='%s' role='img' aria-label='%s' width='%d' height='%d' font-size='13' fill='currentColor'>%s</svg>",
        id, title, width, height, content);
  }

  private static SafeHtml text(double x, double y, String anchor, String text) {
    return SafeHtml.of("<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>", x, y, anchor, text);
  }

  private static SafeHtml box(
      double x, double y, double width, double height, String color, String title) {
    return SafeHtml.of(
        "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='%s'><title>%s</title></rect>",
        x, y, width, height, color, title);
  }

  static SafeHtml bytesByWay(Map<String, Long> totals) {
    long most =
        Stream.of(ReadTransport.values())
            .mapToLong(each -> each.bytes(totals))
            .reduce(1, Math::max);
    Stream.Builder<SafeHtml> parts = Stream.builder();
    int y = -ROW;
    for (ReadTransport transport : ReadTransport.values()) {
      y += ROW;
      double length = (WIDTH - LABELS - AXIS) * (double) transport.bytes(totals) / most;
      String size = Utils.bytesToString(transport.bytes(totals));
      parts.add(text(LABELS - 8, y + 15, "end", transport.label()));
      String title = transport.label() + ": " + size;
      parts.add(box(LABELS, y + 2, length, ROW - 6, TransportColors.of(transport), title));
      parts.add(text(LABELS + length + 6, y + 15, "start", size));
    }
    int height = ReadTransport.values().length * ROW;
    SafeHtml bars = SafeHtml.join(parts.build());
    return svg("slipstream-bytes", "Bytes read by each transport", WIDTH, height, bars);
  }

  /** One stage's reads, as parts of one bar. */
  static SafeHtml shares(Map<String, Long> counts) {
    double all = ReadTransport.allBytes(counts);
    Stream.Builder<SafeHtml> parts = Stream.builder();
    double x = 0;
    for (ReadTransport transport : ReadTransport.values()) {
      if (transport.bytes(counts) > 0) {
        double length = STAGE_BAR * (transport.bytes(counts) / all);
        String title = transport.label() + ": " + Utils.bytesToString(transport.bytes(counts));
        parts.add(box(x, 0, length, 14, TransportColors.of(transport), title));
        x += length;
      }
    }
    return SafeHtml.of(
        "<svg width='%d' height='14'>%s</svg>", STAGE_BAR, SafeHtml.join(parts.build()));
  }

  static SafeHtml arena(List<Sample> samples) {
    long start = samples.get(0).timeMillis();
    long span = Math.max(1, samples.get(samples.size() - 1).timeMillis() - start);
    long highest = 1;
    for (Sample sample : samples) {
      // A cap far above the use would flatten it.
      long shownCap = Math.min(sample.capBytes(), 2 * sample.usedBytes());
      highest = Math.max(highest, Math.max(shownCap, sample.evictedBytes()));
    }
    long top = highest;
    double left = AXIS;
    double bottom = PLOT_HEIGHT + 10;
    Function<ToLongFunction<Sample>, String> steps =
        value -> {
          StringBuilder path = new StringBuilder("M" + left + " " + bottom);
          for (Sample sample : samples) {
            double x = left + (WIDTH - AXIS - 10.0) * (sample.timeMillis() - start) / span;
            double y = bottom - PLOT_HEIGHT * (double) value.applyAsLong(sample) / top;
            path.append(String.format(Locale.ROOT, "H%.1fV%.1f", x, y));
          }
          return path + "H" + WIDTH;
        };
    SafeHtml plot =
        SafeHtml.of(
            "<path d='%sV%.1fZ' fill='%s' fill-opacity='0.6'/>"
                + "<path d='%s' fill='none' stroke='%s' stroke-dasharray='4'/>"
                + "<path d='%s' fill='none' stroke='%s' stroke-width='2'/>%s%s%s%s",
            steps.apply(Sample::usedBytes),
            bottom,
            TransportColors.MEMORY,
            samples.stream().allMatch(sample -> sample.capBytes() <= top)
                ? steps.apply(Sample::capBytes)
                : "",
            TransportColors.QUIET,
            steps.apply(Sample::evictedBytes),
            TransportColors.EVICTED,
            text(left - 6, 15, "end", Utils.bytesToString(top)),
            text(left - 6, bottom, "end", "0"),
            text(left, bottom + 18, "start", "start"),
            text(WIDTH, bottom + 18, "end", Utils.msDurationToString(span)));
    return svg(
        "slipstream-arena", "Arena use and evictions over time", WIDTH, PLOT_HEIGHT + 34, plot);
  }

  /** A row for each reader, and a column for each owner. */
  static SafeHtml links(ApplicationOverview overview) {
    List<String> executors =
        overview.executors().stream()
            .sorted(
                Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()))
            .toList();
    int cell = executors.size() <= 12 ? 46 : 28;
    int margin = 50;
    Stream.Builder<SafeHtml> parts = Stream.builder();
    for (int index = 0; index < executors.size(); index++) {
      parts.add(text(margin + (index + 0.5) * cell, 15, "middle", executors.get(index)));
      parts.add(text(margin - 8, (index + 1) * ROW + 15, "end", executors.get(index)));
    }
    for (ApplicationOverview.PeerLink link : overview.links()) {
      double x = margin + executors.indexOf(link.owner()) * cell;
      double y = (executors.indexOf(link.reader()) + 1) * ROW;
      String title =
          "Executor %s reads %s by %s".formatted(link.reader(), link.owner(), link.transport());
      parts.add(
          box(x + 1, y, cell - 2, ROW - 2, TransportColors.ofTransport(link.transport()), title));
      if (executors.size() <= 12) {
        SafeHtml label = text(x + cell / 2.0, y + 15, "middle", link.transport());
        parts.add(SafeHtml.of("<g fill='white'>%s</g>", label));
      }
    }
    int width = margin + executors.size() * cell;
    int height = (executors.size() + 1) * ROW;
    SafeHtml grid = SafeHtml.join(parts.build());
    return svg("slipstream-links", "Which executor reaches which, and how", width, height, grid);
  }
}
