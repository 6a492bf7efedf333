package dev.slipstream.common.memory;

import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.ExecutorLayout;
import dev.slipstream.common.conf.Settings;
import java.lang.management.ManagementFactory;
import java.util.OptionalLong;
import java.util.function.LongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;

/**
 * How much an executor may use outside its heap without being killed. {@code
 * docs/reference/settings.md} has the rules that a user needs.
 *
 * @param remedy says what the figure comes from, and how to get a budget of so many bytes
 */
public record OffHeapHeadroom(long bytes, LongFunction<String> remedy) {
  private static final long MIB = 1 << 20;
  private static final String OVERHEAD = "spark.executor.memoryOverhead";
  private static final String MIN_OVERHEAD = "spark.executor.minMemoryOverhead";
  private static final String USERS_MIN_OVERHEAD = MIN_OVERHEAD + ".beforeSlipstream";
  private static final String SPARKS_MIN_OVERHEAD = "384m";

  /** What a JVM needs beyond its heap: the least overhead that Spark gives. */
  private static final long JVM_RESERVE = 384 * MIB;

  private static final Pattern LOCAL_CLUSTER = Pattern.compile("local-cluster\\[\\s*(\\d+).*");

  /** This JVM's view of its host, or of its cgroup where that is smaller. */
  public record Host(long memoryBytes, int cores, long heapBytes) {
    public static Host current() {
      var system =
          ManagementFactory.getPlatformMXBean(com.sun.management.OperatingSystemMXBean.class);
      Runtime runtime = Runtime.getRuntime();
      return new Host(
          system.getTotalMemorySize(), runtime.availableProcessors(), runtime.maxMemory());
    }
  }

  /**
   * An executor's budget: what the user asks for, within what was requested for the arena and three
   * quarters of what is spare beyond that.
   */
  public static MemoryBudget budget(SparkConf conf, Host host) {
    Settings settings = Settings.from(conf);
    OptionalLong asked = settings.memoryBytes();
    boolean sizeIsNamed = asked.isPresent() || settings.shuffleMemoryBytes().isPresent();
    OffHeapHeadroom spare =
        ExecutorLayout.isInContainer(conf)
            ? inContainer(conf, host)
            : onSharedHost(conf, sizeIsNamed, host);
    long requested = Math.min(requestedBytes(conf), spare.bytes);
    long most = requested + (spare.bytes - requested) / 4 * 3;
    boolean askedFits = asked.isPresent() && asked.getAsLong() <= most;
    LongFunction<String> remedy = askedFits ? wanted -> "raise " + Settings.MEMORY : spare.remedy;
    return new MemoryBudget(Math.min(most, asked.orElse(most)), asked.isPresent(), remedy);
  }

  /** A container's overhead belongs to the user's native code and Python, until some is given. */
  public static boolean wantsNoArena(SparkConf conf) {
    return Settings.from(conf)
            .shuffleMemoryBytes()
            .orElse(ExecutorLayout.isInContainer(conf) ? 0 : 1)
        == 0;
  }

  /** Whether {@link #requestArena} can make a container larger. */
  public static boolean canRequestArena(SparkConf conf, SparkVersionCheck versions) {
    return ExecutorLayout.isInContainer(conf)
        && !conf.contains(OVERHEAD)
        && versions.sizesContainersAfterPlugins();
  }

  /**
   * Adds a named arena to what the driver will ask for each container, and returns the new
   * overhead. It raises the least overhead, so that no resource profile gets less than Spark would
   * give it.
   */
  public static OptionalLong requestArena(SparkConf conf, SparkVersionCheck versions) {
    Settings settings = Settings.from(conf);
    long arena =
        Math.min(
            settings.shuffleMemoryBytes().orElse(0), settings.memoryBytes().orElse(Long.MAX_VALUE));
    if (arena == 0 || !canRequestArena(conf, versions)) {
      return OptionalLong.empty();
    }
    conf.setIfMissing(USERS_MIN_OVERHEAD, conf.get(MIN_OVERHEAD, SPARKS_MIN_OVERHEAD));
    conf.set(MIN_OVERHEAD, (defaultOverhead(conf) + arena + MIB - 1) / MIB + "m");
    return OptionalLong.of(overhead(conf));
  }

  /** What {@link #requestArena} has added to this executor's container. */
  private static long requestedBytes(SparkConf conf) {
    return ExecutorLayout.isInContainer(conf) && !conf.contains(OVERHEAD)
        ? overhead(conf) - defaultOverhead(conf)
        : 0;
  }

  /**
   * The option that gives a container a budget of so many bytes, and leaves the user's native code
   * and Python what they have: the overhead less what we hold of it, and at least Spark's default.
   */
  public static String overheadOption(SparkConf conf, long budgetBytes, long heldBytes) {
    long users = Math.max(defaultOverhead(conf), overhead(conf) - heldBytes);
    long bytes = Math.max(JVM_RESERVE + (budgetBytes + 2) / 3 * 4, users + budgetBytes);
    return "--conf " + OVERHEAD + "=" + (bytes + MIB - 1) / MIB + "m";
  }

  private static OffHeapHeadroom onSharedHost(SparkConf conf, boolean sizeIsNamed, Host host) {
    long available = host.memoryBytes;
    int executors = 1;
    int withOtherApplications = 1;
    String master = conf.get("spark.master");
    Matcher localCluster = LOCAL_CLUSTER.matcher(master);
    if (localCluster.matches()) {
      executors = Math.max(1, Integer.parseInt(localCluster.group(1)));
      withOtherApplications = executors;
      available -= mebibytes(conf, "spark.driver.memory", "1g") + JVM_RESERVE;
    } else if (master.startsWith("spark://")) {
      int cores = Math.max(1, Math.min(host.cores, conf.getInt("spark.cores.max", host.cores)));
      int executorCores = Math.min(cores, conf.getInt("spark.executor.cores", cores));
      executors = cores / executorCores;
      withOtherApplications = host.cores / executorCores;
    }
    long footprint =
        host.heapBytes
            + Math.max(JVM_RESERVE, host.heapBytes / 10)
            + offHeap(conf)
            + mebibytes(conf, "spark.executor.pyspark.memory", "0");
    // Unless the user names a size, assume that the cores we leave run executors like ours.
    int sharers = sizeIsNamed ? executors : withOtherApplications;
    long spare = Math.max(0, available / sharers - footprint);
    String remedy =
        "with %s executors on this host, each has %s MiB beyond its heap and overhead; give them smaller heaps, or run fewer (spark.cores.max) and set %s"
            .formatted(sharers, spare / MIB, Settings.SHUFFLE_MEMORY);
    return new OffHeapHeadroom(spare, wanted -> remedy);
  }

  private static OffHeapHeadroom inContainer(SparkConf conf, Host host) {
    long executorBytes = executorMemory(conf);
    // Before Spark 3.5.4 an executor of a resource profile is told the application's sizes, and
    // only its heap shows that they are not its own.
    // Some collectors report a heap without one of its survivor spaces.
    if (host.heapBytes < executorBytes / 5 * 4 || host.heapBytes > executorBytes + 32 * MIB) {
      String why = "its heap is not spark.executor.memory, so the size of its container is unknown";
      return new OffHeapHeadroom(0, wanted -> why);
    }
    long overhead = overhead(conf);
    long beyondHeap = host.memoryBytes - executorBytes - offHeap(conf);
    return new OffHeapHeadroom(
        Math.max(0, Math.min(overhead, beyondHeap) - JVM_RESERVE),
        wanted ->
            "the executor's memory overhead is %s MiB; to have enough, add %s"
                .formatted(overhead / MIB, overheadOption(conf, wanted, overhead)));
  }

  public static long executorMemory(SparkConf conf) {
    return mebibytes(conf, "spark.executor.memory", "1g");
  }

  private static long overhead(SparkConf conf) {
    return conf.contains(OVERHEAD)
        ? mebibytes(conf, OVERHEAD, "0")
        : Math.max(defaultOverhead(conf), mebibytes(conf, MIN_OVERHEAD, "0"));
  }

  /** What Spark would give with no plugin. */
  private static long defaultOverhead(SparkConf conf) {
    double factor =
        conf.getDouble(
            OVERHEAD + "Factor", conf.getDouble("spark.kubernetes.memoryOverheadFactor", 0.1));
    return Math.max(
        (long) (executorMemory(conf) * factor) & -MIB,
        mebibytes(conf, USERS_MIN_OVERHEAD, conf.get(MIN_OVERHEAD, SPARKS_MIN_OVERHEAD)));
  }

  private static long offHeap(SparkConf conf) {
    return conf.getBoolean("spark.memory.offHeap.enabled", false)
        ? conf.getSizeAsBytes("spark.memory.offHeap.size", "0")
        : 0;
  }

  private static long mebibytes(SparkConf conf, String key, String defaultValue) {
    return conf.getSizeAsMb(key, defaultValue) * MIB;
  }
}
