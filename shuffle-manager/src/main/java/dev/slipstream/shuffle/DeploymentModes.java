package dev.slipstream.shuffle;

import dev.slipstream.common.compat.BuildInfo;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;

/** Recognizes the ways of running Spark that limit what Slipstream may do. */
public final class DeploymentModes {
  static final String MANAGER = "spark.shuffle.manager";
  static final String STOCK_MANAGER = "sort";
  private static final String IO_PLUGIN = "spark.shuffle.sort.io.plugin.class";

  private DeploymentModes() {}

  /** The driver names another manager wherever the plugin does not start the shuffle. */
  static boolean namesOurManager(SparkConf conf) {
    return conf.get(MANAGER, "").equals(BuildInfo.SHUFFLE_MANAGER);
  }

  /** Names a shuffle of the user's own, which is always left in charge. */
  public static Optional<String> ownShuffle(SparkConf conf) {
    String manager = conf.get(MANAGER, STOCK_MANAGER).strip();
    String sort = SortShuffleManager.class.getName();
    if (Stream.of(STOCK_MANAGER, "tungsten-sort", sort, BuildInfo.SHUFFLE_MANAGER)
        .noneMatch(manager::equalsIgnoreCase)) {
      return Optional.of(MANAGER + " is " + manager);
    }
    String standard = LocalDiskShuffleDataIO.class.getName();
    String plugin = conf.get(IO_PLUGIN, standard).strip();
    return plugin.equals(standard) ? Optional.empty() : Optional.of(IO_PLUGIN + " is " + plugin);
  }

  /** Says why Slipstream's shuffle cannot run in this application. */
  static Optional<String> unsupported(SparkConf conf) {
    if (conf.getBoolean("spark.shuffle.useOldFetchProtocol", false)) {
      return Optional.of(
          "spark.shuffle.useOldFetchProtocol is set, and with it a map's attempts share one id");
    }
    return Optional.empty();
  }

  /** Says why RDMA, which is plain on the wire, would protect less than the user asked. */
  public static Optional<String> rdmaForbidden(SparkConf conf) {
    return Stream.of(
            "spark.network.crypto.enabled",
            "spark.authenticate.enableSaslEncryption",
            "spark.ssl.rpc.enabled")
        .filter(key -> conf.getBoolean(key, false))
        .findFirst()
        .map(key -> key + " is set, and RDMA is not encrypted");
  }
}
