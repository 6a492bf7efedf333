package dev.slipstream.shuffle.peer;

import org.apache.spark.SparkConf;

/**
 * How an executor may use what its neighbours on the host hold.
 *
 * @param readsFiles whether Spark's settings let it open their shuffle files
 * @param hasShuffleService whether a service has all their files, and outlives them
 */
public record HostLocalPolicy(boolean readsFiles, boolean hasShuffleService) {
  public static HostLocalPolicy of(SparkConf conf) {
    return new HostLocalPolicy(
        conf.getBoolean("spark.shuffle.readHostLocalDisk", true),
        conf.getBoolean("spark.shuffle.service.enabled", false));
  }
}
