package dev.slipstream.common.conf;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;

/** Where an application's tasks run, as its Spark settings say. */
public final class ExecutorLayout {
  private static final Pattern LOCAL_THREADS = Pattern.compile("local\\[(\\d+).*");

  private ExecutorLayout() {}

  public static int executorCores(SparkConf conf) {
    int host = Runtime.getRuntime().availableProcessors();
    if (!isLocal(conf)) {
      return conf.getInt("spark.executor.cores", isInContainer(conf) ? 1 : host);
    }
    Matcher threads = LOCAL_THREADS.matcher(conf.get("spark.master"));
    return threads.matches()
        ? Math.max(1, Integer.parseInt(threads.group(1)))
        : conf.get("spark.master").equals("local") ? 1 : host;
  }

  /**
   * Whether executors are killed past the memory that they asked for, as on YARN and Kubernetes.
   */
  public static boolean isInContainer(SparkConf conf) {
    String master = conf.get("spark.master", "");
    return !master.startsWith("local") && !master.startsWith("spark://");
  }

  /** Whether the driver is the only executor. */
  public static boolean isLocal(SparkConf conf) {
    String master = conf.get("spark.master", "");
    return master.equals("local") || master.startsWith("local[");
  }
}
