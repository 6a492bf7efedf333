package dev.slipstream.shuffle.transport;

import org.apache.spark.SparkConf;

/**
 * How an executor may use what its neighbours on the host hold.
 *
 * @param readsFiles whether Spark's settings let it open their shuffle files
 * @param chargesMappedPages whether their pages, once read, count against its container
 */
public record HostRules(boolean readsFiles, boolean chargesMappedPages) {
  public static HostRules of(SparkConf conf) {
    // YARN limits the resident set. A cgroup charges a page only to the process that made it.
    return new HostRules(
        conf.getBoolean("spark.shuffle.readHostLocalDisk", true),
        conf.get("spark.master", "").equals("yarn"));
  }
}
