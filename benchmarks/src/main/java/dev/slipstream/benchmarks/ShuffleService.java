package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;

/** Spark's external shuffle service as a process of its own, which {@code local-cluster} lacks. */
record ShuffleService(Process process, int port) implements AutoCloseable {
  /** An executor tries for 15 seconds to register, so nothing waits for the service here. */
  static ShuffleService start(Path logFolder) throws IOException {
    int port;
    try (ServerSocket free = new ServerSocket(0)) {
      port = free.getLocalPort();
    }
    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "@" + SparkApplication.ROOT.resolve("build-support/spark-jvm.options"),
                "-Xmx1g",
                "-Dlog4j2.configurationFile="
                    + SparkApplication.ROOT.resolve("build-support/log4j2.properties"),
                "-Dspark.shuffle.service.port=" + port,
                "-Dspark.shuffle.service.db.enabled=false",
                "-cp",
                SparkApplication.SPARK_JARS + "/*",
                "org.apache.spark.deploy.ExternalShuffleService")
            .redirectErrorStream(true)
            .redirectOutput(
                Files.createDirectories(logFolder).resolve("shuffle-service.log").toFile())
            .start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    return new ShuffleService(process, port);
  }

  @Override
  public void close() {
    process.destroyForcibly();
  }
}
