package dev.slipstream.shuffle;

import java.io.IOException;
import java.util.Optional;
import org.apache.spark.api.plugin.PluginContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's messages to {@link DriverShuffleCoordinator}. They are the JDK's own types, because
 * Spark's RPC cannot deserialize classes from {@code --jars}.
 */
record DriverRpcClient(PluginContext context) {
  private static final Logger LOG = LoggerFactory.getLogger(DriverRpcClient.class);

  /**
   * How an executor's start went.
   *
   * @param warning what is not as it was asked for
   * @param failure why a transport that the user named cannot work
   */
  record StartReport(String executorId, Optional<String> warning, Optional<String> failure) {
    static StartReport of(String[] message) {
      return new StartReport(
          message[0], Optional.ofNullable(message[1]), Optional.ofNullable(message[2]));
    }
  }

  void send(StartReport report) {
    try {
      context.send(
          new String[] {
            report.executorId, report.warning.orElse(null), report.failure.orElse(null)
          });
    } catch (IOException e) {
      LOG.warn("Cannot report to the driver: {}", e.toString());
    }
  }

  int[] idleAmong(int[] shuffleIds) {
    try {
      return (int[]) context.ask(shuffleIds);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (Exception e) {
      LOG.warn("Cannot ask the driver which shuffles are idle: {}", e.toString());
    }
    return new int[0];
  }
}
