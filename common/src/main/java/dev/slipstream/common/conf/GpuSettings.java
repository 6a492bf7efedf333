package dev.slipstream.common.conf;

import java.util.OptionalLong;
import org.apache.spark.SparkConf;

/**
 * The settings of models and kernels, parsed. {@code docs/reference/settings.md} explains them.
 *
 * @param memoryBytes the cap on each device's memory that the user asked for, if any
 */
public record GpuSettings(
    GpuMode mode,
    OptionalLong memoryBytes,
    int slotsPerModel,
    int batchRows,
    boolean nullAsNan,
    GpuPrecision precision,
    boolean nearestEnabled) {
  public static final String MODE = "spark.slipstream.gpu.mode";
  public static final String MEMORY = "spark.slipstream.gpu.memory";
  public static final String SLOTS = "spark.slipstream.gpu.slotsPerModel";

  /** This one and the next three are read for each query, so a session may change them. */
  public static final String BATCH_ROWS = "spark.slipstream.sql.batchRows";

  public static final String NULL_AS_NAN = "spark.slipstream.sql.nullAsNaN";
  public static final String PRECISION = "spark.slipstream.gpu.precision";
  public static final String NEAREST_ENABLED = "spark.slipstream.sql.nearest.enabled";

  /** Throws an {@link IllegalArgumentException} that names the first setting with a bad value. */
  public static GpuSettings from(SparkConf conf) {
    return new GpuSettings(
        SettingDefinitions.GPU_MODE.read(conf),
        SettingDefinitions.GPU_MEMORY.read(conf),
        SettingDefinitions.SLOTS.read(conf),
        SettingDefinitions.BATCH_ROWS.read(conf),
        SettingDefinitions.NULL_AS_NAN.read(conf),
        SettingDefinitions.PRECISION.read(conf),
        SettingDefinitions.NEAREST_ENABLED.read(conf));
  }
}
