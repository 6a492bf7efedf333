package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.util.HashMap;
import java.util.Map;

/** One way to set Spark up. */
record SparkSetup(String name, PluginJar jar, Map<String, String> settings) {
  enum PluginJar {
    NONE,
    SHUFFLE,
    FULL,
    /** The full jar is sent to the executors, and the plugin is not turned on. */
    UNUSED
  }

  static final SparkSetup STOCK = new SparkSetup("stock", PluginJar.NONE, Map.of());
  static final SparkSetup SLIPSTREAM = new SparkSetup("Slipstream", PluginJar.FULL, Map.of());
  static final SparkSetup SMALL_JAR =
      new SparkSetup("Slipstream, small jar", PluginJar.SHUFFLE, Map.of());
  static final SparkSetup COPYING_ONLY =
      new SparkSetup("stock, copying the full jar", PluginJar.UNUSED, Map.of());

  /** What a container of the default size has, on a cluster with no RDMA. */
  static final SparkSetup NO_ARENA =
      SLIPSTREAM
          .variant("no arena, TCP")
          .with("spark.slipstream.shuffle.memory", "0")
          .with("spark.slipstream.shuffle.transport", "tcp");

  /** Stock Spark with large buffers, no codec, no checksums, and no bypass writer. */
  static final SparkSetup TUNED =
      new SparkSetup(
          "stock, tuned",
          PluginJar.NONE,
          Map.of(
              "spark.shuffle.checksum.enabled", "false",
              "spark.shuffle.compress", "false",
              // On by default on a real cluster, but not on local-cluster.
              "spark.shuffle.readHostLocalDisk", "true",
              "spark.shuffle.sort.bypassMergeThreshold", "0",
              "spark.shuffle.file.buffer", "1m",
              "spark.shuffle.localDisk.file.output.buffer", "1m"));

  /** Comet with its own shuffle, set up as its guide says. */
  static SparkSetup comet() {
    String jar = SparkApplication.COMET_JAR.toString();
    return new SparkSetup(
        "Comet",
        PluginJar.NONE,
        Map.of(
            "spark.driver.extraClassPath", jar,
            "spark.executor.extraClassPath", jar,
            "spark.plugins", "org.apache.spark.CometPlugin",
            "spark.shuffle.manager",
                "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
            "spark.memory.offHeap.enabled", "true",
            "spark.memory.offHeap.size", "2g",
            // The rows come from range(), which is none of Comet's own sources.
            "spark.comet.sparkToColumnar.enabled", "true"));
  }

  SparkSetup with(String key, String value) {
    Map<String, String> changed = new HashMap<>(settings);
    changed.put(key, value);
    return new SparkSetup(name, jar, changed);
  }

  SparkSetup variant(String suffix) {
    return new SparkSetup(name + ", " + suffix, jar, settings);
  }
}
