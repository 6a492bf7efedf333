package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.rdma.fabric.Libfabric;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs the tests of libfabric again, in a JVM that loads the newest release that conda-forge has.
 */
@ExtendWith(Libfabric.class)
class NewestLibfabricTest {
  @Test
  void theContractAndTheShufflesTransportsHold(@TempDir Path folder) throws Exception {
    assumeTrue("true".equals(System.getenv("SLIPSTREAM_FULL_TESTS")), "it needs bin/test --full");
    Path libraries =
        Path.of(System.getenv().getOrDefault("SLIPSTREAM_TEST_TOOLS", ""), "libfabric/lib");
    assumeTrue(
        Files.exists(libraries.resolve("libfabric.so.1")), "it needs libfabric from conda-forge");
    ProcessBuilder java =
        Subprocess.java(
            folder,
            "@../build-support/spark-jvm.options",
            "org.junit.platform.console.ConsoleLauncher",
            "execute",
            "--fail-if-no-tests",
            "--details=summary",
            "--select-package=dev.slipstream",
            "--exclude-tag=verbs",
            // Its tcp provider nests epoll sets, of which Linux allows a hundred connected
            // endpoints.
            "--exclude-methodname=.*FileTransferClientTest#oneOfAThousandExecutors",
            "--include-classname=.*\\.(FabricTcp.*|FabricPort|PolledDevice|(Datagram)?MessageService|DatagramFiles"
                + "|FileTransferClient|RdmaTransport|RendezvousRead|RdmaDeviceSelector)Test");
    java.environment().put("LD_LIBRARY_PATH", libraries.toString());
    java.environment().put("LD_DEBUG", "libs");
    java.environment().put("LD_DEBUG_OUTPUT", folder.resolve("loader").toString());

    System.out.println(
        Subprocess.run(folder, java).replaceFirst("(?s).*(Test run finished)", "$1"));

    try (Stream<Path> logs = Files.list(folder)) {
      assertThat(logs.filter(log -> log.getFileName().toString().startsWith("loader")))
          .anySatisfy(
              log ->
                  assertThat(log)
                      .content()
                      .contains("calling init: " + libraries.resolve("libfabric.so.1")));
    }
  }
}
