package dev.slipstream.shuffle;

import dev.slipstream.common.Settings;
import dev.slipstream.shuffle.store.ArenaLayout;
import java.lang.management.ManagementFactory;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.jspecify.annotations.Nullable;

/**
 * How much memory an executor's arena may take without getting the executor killed. {@code
 * docs/settings.md} states the rules.
 *
 * @param warning what to tell the user, if the cap is lower than asked for or too low to use
 */
record ArenaCap(long bytes, @Nullable String warning) {
  private static final long MIB = 1 << 20;

  /** What a JVM needs beyond its heap: the least overhead that Spark gives. */
  private static final long JVM_RESERVE = 384 * MIB;

  private static final Pattern LOCAL_CLUSTER = Pattern.compile("local-cluster\\[\\s*(\\d+).*");

  /** This JVM's view of its host, or of its cgroup where that is smaller. */
  record Host(long memoryBytes, int cores, long heapBytes) {
    static Host current() {
      var system =
          ManagementFactory.getPlatformMXBean(com.sun.management.OperatingSystemMXBean.class);
      Runtime runtime = Runtime.getRuntime();
      return new Host(
          system.getTotalMemorySize(), runtime.availableProcessors(), runtime.maxMemory());
    }
  }

  boolean isUsable() {
    return bytes >= ArenaLayout.MIN_SIZE;
  }

  static ArenaCap of(SparkConf conf, OptionalLong requested, Host host) {
    String master = conf.get("spark.master", "");
    return master.startsWith("local") || master.startsWith("spark://")
        ? onSharedHost(conf, requested, host)
        : inContainer(conf, requested, host);
  }

  private static ArenaCap onSharedHost(SparkConf conf, OptionalLong requested, Host host) {
    long available = host.memoryBytes;
    int executors = 1;
    int withOtherApplications = 1;
    Matcher localCluster = LOCAL_CLUSTER.matcher(conf.get("spark.master"));
    if (localCluster.matches()) {
      executors = Math.max(1, Integer.parseInt(localCluster.group(1)));
      withOtherApplications = executors;
      available -= mebibytes(conf, "spark.driver.memory", "1g") + JVM_RESERVE;
    } else if (!Setups.isLocal(conf)) {
      int cores = Math.min(host.cores, conf.getInt("spark.cores.max", host.cores));
      int executorCores = Math.min(cores, conf.getInt("spark.executor.cores", cores));
      executors = cores / executorCores;
      withOtherApplications = host.cores / executorCores;
    }
    long footprint =
        host.heapBytes
            + Math.max(JVM_RESERVE, host.heapBytes / 10)
            + offHeap(conf)
            + mebibytes(conf, "spark.executor.pyspark.memory", "0");
    // Unless the user names a cap, assume that the cores we leave run executors like ours.
    int sharers = requested.isPresent() ? executors : withOtherApplications;
    long spare = Math.max(0, available / sharers - footprint);
    return fit(
        requested,
        Math.min(host.heapBytes, spare / 2),
        spare / 4 * 3,
        "with "
            + sharers
            + " executors on this host, each has "
            + spare / MIB
            + " MiB beyond its heap and overhead; give them smaller heaps, or run fewer (spark.cores.max) and set "
            + Settings.SHUFFLE_MEMORY);
  }

  private static ArenaCap inContainer(SparkConf conf, OptionalLong requested, Host host) {
    long executorBytes = mebibytes(conf, "spark.executor.memory", "1g");
    // Some collectors report a heap without one of its survivor spaces.
    if (host.heapBytes < executorBytes / 5 * 4 || host.heapBytes > executorBytes + 32 * MIB) {
      return new ArenaCap(
          0,
          "its heap is not spark.executor.memory, so it has a resource profile whose overhead is unknown");
    }
    double factor =
        conf.getDouble(
            "spark.executor.memoryOverheadFactor",
            conf.getDouble("spark.kubernetes.memoryOverheadFactor", 0.1));
    long overhead =
        conf.contains("spark.executor.memoryOverhead")
            ? mebibytes(conf, "spark.executor.memoryOverhead", "0")
            : Math.max(
                (long) (executorBytes * factor),
                mebibytes(conf, "spark.executor.minMemoryOverhead", "384m"));
    int claimants = sharesOverheadWithWorkers(conf) ? 2 : 1;
    long beyondHeap = host.memoryBytes - executorBytes - offHeap(conf);
    long spare = Math.max(0, Math.min(overhead, beyondHeap) - JVM_RESERVE) / claimants;
    long wanted = Math.min(requested.orElse(host.heapBytes), ArenaLayout.MAX_SIZE);
    long wantedOverhead =
        JVM_RESERVE + claimants * (requested.isPresent() ? wanted / 3 * 4 + 4 : 2 * wanted);
    return fit(
        requested,
        spare / 2,
        spare / 4 * 3,
        "the executor's memory overhead is "
            + overhead / MIB
            + " MiB; for an arena of "
            + wanted / MIB
            + " MiB add --conf spark.executor.memoryOverhead="
            + (wantedOverhead + MIB - 1) / MIB
            + "m");
  }

  /** Python and R workers live in the overhead, unless they were given memory of their own. */
  private static boolean sharesOverheadWithWorkers(SparkConf conf) {
    boolean hasWorkers =
        Setups.isOn(conf, "spark.yarn.isPython")
            || !conf.get("spark.kubernetes.resource.type", "java").equals("java");
    return hasWorkers && !conf.contains("spark.executor.pyspark.memory");
  }

  private static ArenaCap fit(OptionalLong requested, long byDefault, long most, String advice) {
    long wanted = requested.orElse(byDefault);
    long bytes = Math.min(wanted, Math.min(most, ArenaLayout.MAX_SIZE));
    String minimum = "the minimum of " + ArenaLayout.MIN_SIZE / MIB + " MiB";
    if (requested.isPresent() && wanted < ArenaLayout.MIN_SIZE) {
      return new ArenaCap(0, Settings.SHUFFLE_MEMORY + " is under " + minimum);
    }
    if (bytes < ArenaLayout.MIN_SIZE) {
      return new ArenaCap(0, "there is no room for " + minimum + ": " + advice);
    }
    return new ArenaCap(
        bytes / MIB * MIB,
        bytes < wanted
            ? Settings.SHUFFLE_MEMORY + " is lowered to " + bytes / MIB + " MiB: " + advice
            : null);
  }

  private static long offHeap(SparkConf conf) {
    return Setups.isOn(conf, "spark.memory.offHeap.enabled")
        ? conf.getSizeAsBytes("spark.memory.offHeap.size", "0")
        : 0;
  }

  private static long mebibytes(SparkConf conf, String key, String defaultValue) {
    return conf.getSizeAsMb(key, defaultValue) * MIB;
  }
}
