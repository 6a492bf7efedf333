package dev.slipstream.common.conf;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.spark.SparkConf;

/**
 * The settings of memory and of the shuffle, parsed. {@code docs/reference/settings.md} explains
 * them.
 *
 * @param memoryBytes the budget that the user asked for, if any
 * @param shuffleMemoryBytes the cap that the user asked for, if any
 * @param peerTimeout how long a peer may leave a step of a handshake or an RDMA read unanswered
 */
public record Settings(
    OptionalLong memoryBytes,
    boolean shuffleEnabled,
    TransportType transport,
    OptionalLong shuffleMemoryBytes,
    Duration peerTimeout,
    Optional<String> nativeDir,
    RdmaSettings rdma) {

  public static final String MEMORY = "spark.slipstream.memory";
  public static final String NATIVE_DIR = "spark.slipstream.native.dir";
  public static final String SHUFFLE_ENABLED = "spark.slipstream.shuffle.enabled";
  public static final String TRANSPORT = "spark.slipstream.shuffle.transport";
  public static final String SHUFFLE_MEMORY = "spark.slipstream.shuffle.memory";
  public static final String PEER_TIMEOUT = "spark.slipstream.shuffle.peerTimeout";

  /** Throws an {@link IllegalArgumentException} that names the first setting with a bad value. */
  public static Settings from(SparkConf conf) {
    return new Settings(
        SettingDefinitions.MEMORY.read(conf),
        SettingDefinitions.SHUFFLE_ENABLED.read(conf),
        SettingDefinitions.TRANSPORT.read(conf),
        SettingDefinitions.SHUFFLE_MEMORY.read(conf),
        SettingDefinitions.PEER_TIMEOUT.read(conf),
        SettingDefinitions.NATIVE_DIR.read(conf),
        RdmaSettings.from(conf));
  }
}
