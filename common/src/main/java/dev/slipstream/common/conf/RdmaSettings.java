package dev.slipstream.common.conf;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalInt;
import org.apache.spark.SparkConf;

/**
 * The settings of RDMA, parsed. {@code docs/reference/settings.md} explains them. What is empty is
 * chosen.
 *
 * @param idleTimeout how long a connection is kept with no read
 * @param maxPeers how many executors one reads by RDMA, and by how many it is read
 */
public record RdmaSettings(
    boolean allowSoftwareDevices,
    Duration idleTimeout,
    int maxPeers,
    List<String> devices,
    OptionalInt port,
    OptionalInt gidIndex,
    OptionalInt trafficClass,
    OptionalInt serviceLevel,
    OptionalInt partitionKey,
    Optional<String> fabricProvider,
    ConnectionChoice connection) {
  public static final String ALLOW_SOFTWARE_DEVICES = "spark.slipstream.rdma.allowSoftwareDevices";
  public static final String IDLE_TIMEOUT = "spark.slipstream.rdma.idleTimeout";
  public static final String MAX_PEERS = "spark.slipstream.rdma.maxPeers";
  public static final String DEVICE = "spark.slipstream.rdma.device";
  public static final String PORT = "spark.slipstream.rdma.port";
  public static final String GID_INDEX = "spark.slipstream.rdma.gidIndex";
  public static final String TRAFFIC_CLASS = "spark.slipstream.rdma.trafficClass";
  public static final String SERVICE_LEVEL = "spark.slipstream.rdma.serviceLevel";
  public static final String PARTITION_KEY = "spark.slipstream.rdma.partitionKey";
  public static final String FABRIC_PROVIDER = "spark.slipstream.rdma.fabricProvider";
  public static final String CONNECTION = "spark.slipstream.rdma.connection";

  /** The values of {@link #CONNECTION}. */
  public enum ConnectionChoice {
    AUTO,
    MANAGED,
    MANUAL,
    DATAGRAM;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** Throws an {@link IllegalArgumentException} that names the first setting with a bad value. */
  public static RdmaSettings from(SparkConf conf) {
    return new RdmaSettings(
        SettingDefinitions.ALLOW_SOFTWARE_DEVICES.read(conf),
        SettingDefinitions.IDLE_TIMEOUT.read(conf),
        SettingDefinitions.MAX_PEERS.read(conf),
        SettingDefinitions.DEVICE.read(conf),
        SettingDefinitions.PORT.read(conf),
        SettingDefinitions.GID_INDEX.read(conf),
        SettingDefinitions.TRAFFIC_CLASS.read(conf),
        SettingDefinitions.SERVICE_LEVEL.read(conf),
        SettingDefinitions.PARTITION_KEY.read(conf),
        SettingDefinitions.FABRIC_PROVIDER.read(conf).map(name -> name.toLowerCase(Locale.ROOT)),
        SettingDefinitions.CONNECTION.read(conf));
  }
}
