package dev.slipstream.shuffle;

import dev.slipstream.common.compat.Build;
import dev.slipstream.common.compat.LinkageCheck;
import dev.slipstream.common.compat.Pairing;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** Whether the jar is installed so that the shuffle can run on this Spark. */
final class Installation {
  private Installation() {}

  static Optional<String> fault(SparkConf conf, Pairing pairing) {
    return pairing
        .mismatch()
        .or(() -> missingSetting(conf, pairing))
        .or(() -> LinkageCheck.whyNot("shuffle"))
        .or(Pairing::missingVariant);
  }

  static Optional<String> missingSetting(SparkConf conf, Pairing pairing) {
    if (!pairing.needsManagerNamed()) {
      return Optional.empty();
    }
    if (conf.get(Setups.MANAGER, "").equals(Build.SHUFFLE_MANAGER)
        && (Setups.isLocal(conf) || isOnExecutorsClassPath(conf))) {
      return Optional.empty();
    }
    // YARN puts the files of --jars in an executor's own folder before it starts.
    String jar =
        conf.get("spark.master", "").equals("yarn") ? pairing.jar().jarName() : Build.ownPath();
    return Optional.of(
        "Spark 3.5 makes its shuffle manager before it loads plugins or --jars, so it needs:"
            + pairing.linesFor(jar));
  }

  /** Executors cannot be asked: one that lacks the class fails before it says anything. */
  private static boolean isOnExecutorsClassPath(SparkConf conf) {
    String executors = conf.get("spark.executor.extraClassPath", "");
    Path jar = Path.of(Build.ownPath());
    String name = String.valueOf(jar.getFileName());
    boolean besideSpark =
        Objects.equals(jar.getParent(), Path.of(Build.pathOf(SparkConf.class)).getParent());
    boolean inSparksLoader =
        Installation.class.getClassLoader() == SparkConf.class.getClassLoader();
    return besideSpark
        || executors.contains(name)
        || executors.contains("slipstream")
        || (inSparksLoader && executors.contains("*"));
  }
}
