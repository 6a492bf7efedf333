package dev.slipstream.benchmarks;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The parts of the benchmark: who runs which jobs, and how often. */
enum BenchmarkPart {
  JOBS(new JobSchedule(3, 5), BenchmarkJobs.SHUFFLES),
  SERVICE(new JobSchedule(3, 5), BenchmarkJobs.SHUFFLES),
  ENCRYPTED(new JobSchedule(3, 5), BenchmarkJobs.SHUFFLES),
  COMET(new JobSchedule(3, 5), List.of(BenchmarkJobs.SQL_ROWS)),
  REPEATED(new JobSchedule(0, 30, false), BenchmarkJobs.SHUFFLES),
  TPCH(new JobSchedule(1, 3), BenchmarkJobs.TPCH),
  TERASORT(new JobSchedule(1, 3), List.of(BenchmarkJobs.TERASORT)),
  COLD(new JobSchedule(0, 1), List.of(BenchmarkJobs.TINY)),
  WIDE(new JobSchedule(1, 2), List.of(BenchmarkJobs.WIDE)),
  FAT(new JobSchedule(1, 3), List.of(BenchmarkJobs.FAT_MAPS));

  private static final int COLD_STARTS = 11;

  /** MiB of map output that a job leaves on each of two executors at scale 1. */
  private static final Map<String, Integer> OUTPUT_MIB =
      Map.of(
          BenchmarkJobs.LARGE_BLOCKS,
          260,
          BenchmarkJobs.SMALL_BLOCKS,
          43,
          BenchmarkJobs.SQL_ROWS,
          343);

  /** One application. */
  record ApplicationRun(SparkSetup contender, List<String> jobs) {}

  @SuppressWarnings("ImmutableEnumChecker") // A record of numbers.
  final JobSchedule schedule;

  @SuppressWarnings("ImmutableEnumChecker") // All are immutable lists.
  private final List<String> jobs;

  BenchmarkPart(JobSchedule schedule, List<String> jobs) {
    this.schedule = schedule;
    this.jobs = jobs;
  }

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** What all contenders of this part have set, stock Spark too. */
  Map<String, String> settings() {
    return switch (this) {
      case SERVICE -> Map.of("spark.shuffle.service.enabled", "true");
      case ENCRYPTED -> Map.of("spark.io.encryption.enabled", "true");
      default -> Map.of();
    };
  }

  List<ApplicationRun> runs(SparkSetup tuned, List<SparkSetup> peers, double scale) {
    List<ApplicationRun> heats = new ArrayList<>();
    List<String> stockJobs = new ArrayList<>(jobs);
    if (EnumSet.of(JOBS, COMET, TERASORT, WIDE, FAT).contains(this)) {
      jobs.forEach(job -> stockJobs.add(job + BenchmarkJobs.NO_SHUFFLE));
    }
    for (int start = 0; start < (this == COLD ? COLD_STARTS : 1); start++) {
      heats.add(new ApplicationRun(SparkSetup.STOCK, stockJobs));
      if (this != COLD && this != REPEATED) {
        heats.add(new ApplicationRun(SparkSetup.NO_ARENA, jobs));
      }
      if (this != SERVICE && this != ENCRYPTED) {
        heats.add(new ApplicationRun(SparkSetup.SLIPSTREAM, jobs));
      }
      if (this == COLD) {
        heats.add(new ApplicationRun(SparkSetup.SMALL_JAR, jobs));
        heats.add(new ApplicationRun(SparkSetup.COPYING_ONLY, jobs));
      }
      peers.forEach(peer -> heats.add(new ApplicationRun(peer, jobs)));
    }
    if (this == JOBS || this == TPCH || this == TERASORT) {
      heats.add(new ApplicationRun(tuned, jobs));
    }
    if (this == COMET) {
      heats.add(new ApplicationRun(SparkSetup.comet(), stockJobs));
    }
    if (this == JOBS) {
      heats.addAll(variants(tuned, scale));
    }
    return heats;
  }

  private List<ApplicationRun> variants(SparkSetup tuned, double scale) {
    List<ApplicationRun> heats = new ArrayList<>();
    // This writer is several times slower on the other two jobs.
    heats.add(
        oneJob(
            tuned
                .variant("bypass writer")
                .with("spark.shuffle.sort.bypassMergeThreshold", "200")
                .with("spark.shuffle.file.buffer", "64k"),
            BenchmarkJobs.SQL_ROWS));
    heats.add(
        new ApplicationRun(
            SparkSetup.SLIPSTREAM.variant("TCP").with("spark.slipstream.shuffle.transport", "tcp"),
            jobs));
    for (String job : jobs) {
      long cap = Math.round(OUTPUT_MIB.getOrDefault(job, 0) * scale / 10);
      heats.add(
          oneJob(
              SparkSetup.SLIPSTREAM
                  .variant("small cap")
                  .with("spark.slipstream.shuffle.memory", cap + "m"),
              job));
    }
    return heats;
  }

  /** It warms up with all jobs, as the others do: with one, much of Spark stays uncompiled. */
  private ApplicationRun oneJob(SparkSetup contender, String job) {
    return new ApplicationRun(
        contender.with(JobTimer.WARM_UP_JOBS, String.join(",", jobs)), List.of(job));
  }
}
