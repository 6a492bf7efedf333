package dev.slipstream.benchmarks;

import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * One contender's runs of one job.
 *
 * @param metrics the median over the runs of each cost and counter that is not zero
 */
record JobTiming(String job, String contender, List<Double> seconds, Map<String, Long> metrics) {
  private static final List<String> WAYS =
      List.of("local", "shm", "verbs", "fabric", "rendezvous", "tcp", "file");

  /** The sum of several jobs, pass by pass. */
  static JobTiming total(String name, List<JobTiming> jobs) {
    JobTiming first = jobs.get(0);
    List<Double> passes =
        IntStream.range(0, first.seconds.size())
            .mapToObj(pass -> jobs.stream().mapToDouble(job -> job.seconds.get(pass)).sum())
            .toList();
    Map<String, Long> sums = new TreeMap<>();
    jobs.forEach(job -> job.metrics.forEach((key, value) -> sums.merge(key, value, Long::sum)));
    sums.remove(JobTimer.DRIVER_HEAP);
    return new JobTiming(name, first.contender, passes, sums);
  }

  double median() {
    return SetupComparison.median(seconds);
  }

  double fastest() {
    return Collections.min(seconds);
  }

  double slowest() {
    return Collections.max(seconds);
  }

  long metric(String name) {
    return metrics.getOrDefault(name, 0L);
  }

  long bytesRead(String way) {
    return metric("shuffle.read." + way + "Bytes");
  }

  /** The bytes that one run read, by the way they came. */
  String bytesByTransport() {
    return WAYS.stream()
        .filter(way -> bytesRead(way) > 0)
        .map(way -> String.format(Locale.ROOT, "%s %.1f MB", way, bytesRead(way) / 1e6))
        .collect(Collectors.joining(", "));
  }
}
