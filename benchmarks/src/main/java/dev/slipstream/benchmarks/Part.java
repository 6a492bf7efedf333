package dev.slipstream.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The parts of the benchmark: who runs which jobs, and how often. */
enum Part {
  JOBS(new Schedule(3, 5), Jobs.SHUFFLES),
  REPEATED(new Schedule(0, 30, false), Jobs.SHUFFLES),
  TPCH(new Schedule(1, 3), Jobs.TPCH),
  TERASORT(new Schedule(1, 3), List.of(Jobs.TERASORT)),
  COLD(new Schedule(0, 1), List.of(Jobs.TINY)),
  WIDE(new Schedule(1, 2), List.of(Jobs.WIDE)),
  FAT(new Schedule(1, 3), List.of(Jobs.FAT_MAPS));

  private static final int COLD_STARTS = 7;

  /** MiB of map output that a job leaves on each of two executors at scale 1. */
  private static final Map<String, Integer> OUTPUT_MIB =
      Map.of(Jobs.LARGE_BLOCKS, 260, Jobs.SMALL_BLOCKS, 43, Jobs.SQL_ROWS, 343);

  /** One application. */
  record Heat(Contender contender, List<String> jobs) {}

  @SuppressWarnings("ImmutableEnumChecker") // A record of numbers.
  final Schedule schedule;

  @SuppressWarnings("ImmutableEnumChecker") // All are immutable lists.
  private final List<String> jobs;

  Part(Schedule schedule, List<String> jobs) {
    this.schedule = schedule;
    this.jobs = jobs;
  }

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  List<Heat> heats(Contender tuned, List<Contender> peers, double scale) {
    List<Heat> heats = new ArrayList<>();
    List<String> stockJobs = new ArrayList<>(jobs);
    if (this != TPCH && this != COLD && this != REPEATED) {
      jobs.forEach(job -> stockJobs.add(job + Jobs.NO_SHUFFLE));
    }
    for (int start = 0; start < (this == COLD ? COLD_STARTS : 1); start++) {
      heats.add(new Heat(Contender.STOCK, stockJobs));
      heats.add(new Heat(Contender.SLIPSTREAM, jobs));
      peers.forEach(peer -> heats.add(new Heat(peer, jobs)));
    }
    if (this == JOBS || this == TPCH || this == TERASORT) {
      heats.add(new Heat(tuned, jobs));
    }
    if (this == JOBS) {
      heats.addAll(variants(tuned, scale));
    }
    return heats;
  }

  private List<Heat> variants(Contender tuned, double scale) {
    List<Heat> heats = new ArrayList<>();
    // This writer is several times slower on the other two jobs.
    heats.add(
        oneJob(
            tuned
                .variant("bypass writer")
                .with("spark.shuffle.sort.bypassMergeThreshold", "200")
                .with("spark.shuffle.file.buffer", "64k"),
            Jobs.SQL_ROWS));
    heats.add(
        new Heat(
            Contender.SLIPSTREAM.variant("TCP").with("spark.slipstream.shuffle.transport", "tcp"),
            jobs));
    for (String job : jobs) {
      long cap = Math.round(OUTPUT_MIB.getOrDefault(job, 0) * scale / 10);
      heats.add(
          oneJob(
              Contender.SLIPSTREAM
                  .variant("small cap")
                  .with("spark.slipstream.shuffle.memory", cap + "m"),
              job));
    }
    return heats;
  }

  /** It warms up with all jobs, as the others do: with one, much of Spark stays uncompiled. */
  private Heat oneJob(Contender contender, String job) {
    return new Heat(contender.with(JobTimer.WARM_UP_JOBS, String.join(",", jobs)), List.of(job));
  }
}
