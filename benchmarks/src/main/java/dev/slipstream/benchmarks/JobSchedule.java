package dev.slipstream.benchmarks;

/**
 * How often an application runs its jobs. It takes them in turn, pass after pass.
 *
 * @param collectsGarbage whether the driver does so after each job, which makes Spark drop the
 *     job's shuffles
 */
record JobSchedule(int warmUps, int runs, boolean collectsGarbage) {
  JobSchedule(int warmUps, int runs) {
    this(warmUps, runs, true);
  }

  static JobSchedule parse(String argument) {
    String[] fields = argument.split(",", -1);
    return new JobSchedule(
        Integer.parseInt(fields[0]), Integer.parseInt(fields[1]), Boolean.parseBoolean(fields[2]));
  }

  String argument() {
    return warmUps + "," + runs + "," + collectsGarbage;
  }
}
