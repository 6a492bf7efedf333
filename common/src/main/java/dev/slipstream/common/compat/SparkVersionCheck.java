package dev.slipstream.common.compat;

import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Whether this jar goes with the Spark that runs it. It must link on any Spark. */
public record SparkVersionCheck(BuildInfo jar, String sparkVersion, String scalaVersion) {
  private static final Map<String, List<String>> SPARK_BY_SCALA =
      Map.of("2.12", List.of("3.5"), "2.13", List.of("4.0", "4.1", "4.2", "4.3"));

  public static SparkVersionCheck current() {
    return new SparkVersionCheck(
        BuildInfo.CURRENT,
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        scala.util.Properties.versionNumberString());
  }

  /** Spark 3.5 makes its shuffle manager before it loads plugins, and before jars arrive. */
  public boolean needsManagerNamed() {
    return series(sparkVersion).equals("3.5");
  }

  /** From 4.1, a driver plugin starts before Spark works out the size of executors' containers. */
  public boolean sizesContainersAfterPlugins() {
    return !List.of("3.5", "4.0").contains(series(sparkVersion));
  }

  /** A later Spark is refused though it may link: it can expect more of a shuffle. */
  public Optional<String> mismatch() {
    String scala = series(scalaVersion);
    String here = "this is Spark " + sparkVersion + " on Scala " + scala;
    if (!SPARK_BY_SCALA.getOrDefault(scala, List.of()).contains(series(sparkVersion))) {
      String supported = "Spark 3.5 on Scala 2.12 and Spark 4.0 to 4.3 on Scala 2.13";
      return Optional.of(here + ", and Slipstream " + jar.version() + " is for " + supported);
    }
    if (scala.equals(jar.scalaVersion())) {
      return Optional.empty();
    }
    String right = new BuildInfo(jar.version(), scala, jar.hasModels()).jarName();
    return Optional.of(here + ", so in place of " + jar.jarName() + " it needs:" + linesFor(right));
  }

  /** What to pass to {@code spark-submit}, each on a line of its own. */
  public String linesFor(String jarPath) {
    List<String> lines = new ArrayList<>();
    lines.add("--jars " + jarPath);
    lines.add("--conf spark.plugins=" + BuildInfo.PLUGIN);
    if (needsManagerNamed()) {
      lines.add("--conf spark.shuffle.manager=" + BuildInfo.SHUFFLE_MANAGER);
      lines.add("--conf spark.executor.extraClassPath=" + jarPath + "  # as executors see it");
    }
    return "\n  " + String.join("\n  ", lines);
  }

  /** Loads the classes that look things up in Spark, and says what one of them cannot find. */
  public static Optional<String> missingMethod() {
    try {
      for (Class<?> type :
          List.of(RowChecksums.class, SparkSorters.class, SparkBlockTransfers.class)) {
        MethodHandles.lookup().ensureInitialized(type);
      }
      return Optional.empty();
    } catch (IllegalAccessException | LinkageError e) {
      return Optional.of("this build of Spark is not as Slipstream expects: " + e);
    }
  }

  /** "3.5" of "3.5.1-amzn-0". */
  private static String series(String version) {
    return version.replaceFirst("^(\\d+\\.\\d+).*", "$1");
  }
}
