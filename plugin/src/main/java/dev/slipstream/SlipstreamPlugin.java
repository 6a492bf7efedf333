package dev.slipstream;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** Turns Slipstream on: {@code --conf spark.plugins=dev.slipstream.SlipstreamPlugin}. */
public final class SlipstreamPlugin implements SparkPlugin {
  @Override
  public DriverPlugin driverPlugin() {
    return new SlipstreamDriverPlugin();
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new SlipstreamExecutorPlugin();
  }
}
