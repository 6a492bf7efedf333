package dev.slipstream.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.commons.text.StringEscapeUtils;

/** Draws each contender's speed-up over stock Spark as SVG: a dot on the range of its runs. */
final class SpeedupChart {
  private static final int WIDTH = 860;
  private static final int LEFT = 200;
  private static final int RIGHT = 640;
  private static final int TOP = 56;
  private static final int LANE = 7;
  private static final int GAP = 9;
  private static final double LOWEST = 0.5;
  private static final double HIGHEST = 16;

  /** Okabe and Ito's, which the colour-blind can tell apart. */
  private static final List<String> COLOURS =
      List.of("#0072B2", "#E69F00", "#D55E00", "#56B4E9", "#009E73", "#CC79A7", "#000000");

  private final StringBuilder marks = new StringBuilder();
  private final List<String> contenders = new ArrayList<>();
  private int bottom = TOP;

  private SpeedupChart() {}

  static String of(List<BenchmarkResults.JobResult> races) {
    SpeedupChart chart = new SpeedupChart();
    races.forEach(chart::add);
    return chart.svg();
  }

  private void add(BenchmarkResults.JobResult result) {
    List<JobTiming> drawn =
        result.timings().stream()
            .skip(1)
            .filter(timing -> !timing.contender().endsWith(BenchmarkResults.NO_SHUFFLE))
            .toList();
    int height = drawn.size() * LANE + GAP;
    marks.append(line(8, bottom, RIGHT, bottom, "#eee"));
    marks.append(
        text(
            LEFT - 10,
            bottom + height / 2 + 4,
            "end",
            result.part().label() + ": " + result.job()));
    int y = bottom + (GAP + LANE) / 2;
    for (JobTiming timing : drawn) {
      if (!contenders.contains(timing.contender())) {
        contenders.add(timing.contender());
      }
      String colour = colourOf(timing.contender());
      double stock = result.stockSeconds();
      marks.append(line(x(stock / timing.slowest()), y, x(stock / timing.fastest()), y, colour));
      marks.append(dot(x(stock / timing.median()), y, colour));
      y += LANE;
    }
    bottom += height;
  }

  private String svg() {
    int height = Math.max(bottom, TOP + 20 * contenders.size()) + 16;
    StringBuilder svg =
        new StringBuilder(
            format(
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='12'>%n"
                    + "<rect width='100%%' height='100%%' fill='white'/>%n",
                WIDTH, height));
    svg.append(
        text(
            8,
            20,
            "start",
            "Speed-up over stock Spark's defaults: the median, and the range of the runs"));
    for (double tick = LOWEST; tick <= HIGHEST; tick *= 2) {
      svg.append(line(x(tick), TOP, x(tick), bottom, tick == 1 ? "#333" : "#ccc"));
      svg.append(text(x(tick), TOP - 6, "middle", (tick < 1 ? "0.5" : format("%.0f", tick)) + "×"));
    }
    for (int index = 0; index < contenders.size(); index++) {
      int y = TOP + 10 + 20 * index;
      svg.append(dot(RIGHT + 24, y, colourOf(contenders.get(index))));
      svg.append(text(RIGHT + 34, y + 4, "start", contenders.get(index)));
    }
    return svg.append(marks).append("</svg>\n").toString();
  }

  private String colourOf(String contender) {
    return COLOURS.get(contenders.indexOf(contender) % COLOURS.size());
  }

  /** What lies beyond the axis is drawn at its end. */
  private static int x(double speedUp) {
    double share = Math.log(speedUp / LOWEST) / Math.log(HIGHEST / LOWEST);
    return LEFT + (int) Math.round(Math.max(0, Math.min(1, share)) * (RIGHT - LEFT));
  }

  private static String line(int x1, int y1, int x2, int y2, String colour) {
    return format("<path d='M%d %dL%d %d' stroke='%s'/>%n", x1, y1, x2, y2, colour);
  }

  private static String dot(int x, int y, String colour) {
    return format("<circle cx='%d' cy='%d' r='3.5' fill='%s'/>%n", x, y, colour);
  }

  private static String text(int x, int y, String anchor, String words) {
    return format(
        "<text x='%d' y='%d' text-anchor='%s'>%s</text>%n",
        x, y, anchor, StringEscapeUtils.escapeXml10(words));
  }

  @SuppressWarnings("AnnotateFormatMethod") // Error Prone's annotations are not a dependency.
  private static String format(String pattern, Object... values) {
    return String.format(Locale.ROOT, pattern, values);
  }
}
