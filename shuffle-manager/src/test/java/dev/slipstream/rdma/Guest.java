package dev.slipstream.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.charset.StandardCharsets;

/** Changes the kernel's settings for a test, which it does only in the Soft-RoCE guest. */
public final class Guest {
  private Guest() {}

  public static void shell(String script) throws Exception {
    assumeTrue(System.getenv("RDMA_IP") != null, "it needs the Soft-RoCE guest");
    Process shell = new ProcessBuilder("bash", "-ec", script).redirectErrorStream(true).start();
    String output = new String(shell.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(shell.waitFor()).as(output).isZero();
  }
}
