package dev.slipstream.shuffle;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.compat.LinkageCheck;
import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.ExecutorLayout;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** Whether the jar is installed so that the shuffle can run on this Spark. */
final class JarInstallationCheck {
  private JarInstallationCheck() {}

  static Optional<String> fault(SparkConf conf, SparkVersionCheck versions) {
    return versions
        .mismatch()
        .or(() -> missingSetting(conf, versions))
        .or(() -> LinkageCheck.whyNot("shuffle"))
        .or(SparkVersionCheck::missingMethod);
  }

  static Optional<String> missingSetting(SparkConf conf, SparkVersionCheck versions) {
    if (!versions.needsManagerNamed()) {
      return Optional.empty();
    }
    if (DeploymentModes.namesOurManager(conf)
        && (ExecutorLayout.isLocal(conf) || isOnExecutorsClassPath(conf))) {
      return Optional.empty();
    }
    // YARN puts the files of --jars in an executor's own folder before it starts.
    String jar =
        conf.get("spark.master", "").equals("yarn")
            ? versions.jar().jarName()
            : BuildInfo.ownPath();
    return Optional.of(
        "Spark 3.5 makes its shuffle manager before it loads plugins or --jars, so it needs:"
            + versions.linesFor(jar));
  }

  /** Executors cannot be asked: one that lacks the class fails before it says anything. */
  private static boolean isOnExecutorsClassPath(SparkConf conf) {
    String executors = conf.get("spark.executor.extraClassPath", "");
    Path jar = Path.of(BuildInfo.ownPath());
    String name = String.valueOf(jar.getFileName());
    boolean besideSpark =
        Objects.equals(jar.getParent(), Path.of(BuildInfo.pathOf(SparkConf.class)).getParent());
    boolean inSparksLoader =
        JarInstallationCheck.class.getClassLoader() == SparkConf.class.getClassLoader();
    return besideSpark
        || executors.contains(name)
        || executors.contains("slipstream")
        || (inSparksLoader && executors.contains("*"));
  }
}
