package dev.slipstream;

import java.util.Map;

/**
 * What the driver has decided, as executors get it.
 *
 * @param runs false on a Spark that this jar is not for
 */
record PluginEnablement(String version, boolean runs, boolean runsShuffle) {
  static PluginEnablement of(Map<String, String> fromDriver) {
    return new PluginEnablement(
        fromDriver.getOrDefault("version", "unknown"),
        Boolean.parseBoolean(fromDriver.get("runs")),
        Boolean.parseBoolean(fromDriver.get("shuffle")));
  }

  /** Has every key: a second context may have inherited the first one's. */
  Map<String, String> toMap() {
    return Map.ofEntries(
        Map.entry("version", version),
        Map.entry("runs", Boolean.toString(runs)),
        Map.entry("shuffle", Boolean.toString(runsShuffle)));
  }
}
