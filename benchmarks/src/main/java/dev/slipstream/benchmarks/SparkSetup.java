package dev.slipstream.benchmarks;

import java.util.HashMap;
import java.util.Map;

/** One way to set Spark up. */
record SparkSetup(String name, boolean hasPlugin, Map<String, String> settings) {
  static final SparkSetup STOCK = new SparkSetup("stock", false, Map.of());
  static final SparkSetup SLIPSTREAM = new SparkSetup("Slipstream", true, Map.of());

  /** Stock Spark with large buffers, no codec, no checksums, and no bypass writer. */
  static final SparkSetup TUNED =
      new SparkSetup(
          "stock, tuned",
          false,
          Map.of(
              "spark.shuffle.checksum.enabled", "false",
              "spark.shuffle.compress", "false",
              // On by default on a real cluster, but not on local-cluster.
              "spark.shuffle.readHostLocalDisk", "true",
              "spark.shuffle.sort.bypassMergeThreshold", "0",
              "spark.shuffle.file.buffer", "1m",
              "spark.shuffle.localDisk.file.output.buffer", "1m"));

  SparkSetup with(String key, String value) {
    Map<String, String> changed = new HashMap<>(settings);
    changed.put(key, value);
    return new SparkSetup(name, hasPlugin, changed);
  }

  SparkSetup variant(String suffix) {
    return new SparkSetup(name + ", " + suffix, hasPlugin, settings);
  }
}
