package dev.slipstream.shuffle.peer;

import org.apache.spark.SparkConf;

/**
 * How an executor may use what its neighbours on the host hold.
 *
 * @param readsFiles whether Spark's settings let it open their shuffle files
 * @param hasShuffleService whether a service has all their files, and outlives them
 */
public record ShuffleFileAccess(boolean readsFiles, boolean hasShuffleService) {
  public static ShuffleFileAccess of(SparkConf conf) {
    return new ShuffleFileAccess(
        conf.getBoolean("spark.shuffle.readHostLocalDisk", true),
        conf.getBoolean("spark.shuffle.service.enabled", false));
  }
}
