package dev.slipstream.report;

import dev.slipstream.report.ApplicationOverview.Sample;
import java.util.ArrayList;
import java.util.List;

/** Samples at an even pace, which halves whenever there are too many. No peak is lost. */
final class ArenaUseTimeline {
  static final int MAX_SAMPLES = 240;

  private final List<Sample> samples = new ArrayList<>();
  private long stepMillis = 250;

  void add(Sample sample) {
    append(sample);
    while (samples.size() > MAX_SAMPLES) {
      stepMillis *= 2;
      List<Sample> dense = List.copyOf(samples);
      samples.clear();
      dense.forEach(this::append);
    }
  }

  private void append(Sample next) {
    int last = samples.size() - 1;
    // The first stays as it is, so that the chart starts where the application did.
    if (last < 1 || samples.get(last).timeMillis() / stepMillis < next.timeMillis() / stepMillis) {
      samples.add(next);
      return;
    }
    Sample before = samples.get(last);
    samples.set(
        last,
        new Sample(
            Math.max(before.timeMillis(), next.timeMillis()),
            Math.max(before.usedBytes(), next.usedBytes()),
            Math.max(before.capBytes(), next.capBytes()),
            next.evictedBytes()));
  }

  List<Sample> samples() {
    return List.copyOf(samples);
  }
}
