package dev.slipstream.rdma.messages;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.verbs.VerbsProvider;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Devices for the tests of what is built on the library, and a wait for what they do. */
public final class LoopbackEndpoints {
  public static final Duration PATIENCE = Duration.ofSeconds(60);

  private LoopbackEndpoints() {}

  /** libfabric's tcp provider on the loopback address; without it the test is skipped. */
  public static RdmaDevice overTcp(ConnectionMode connection) throws IOException {
    DeviceOptions options =
        DeviceOptions.builder()
            .hostAddress(InetAddress.getLoopbackAddress())
            .fabricProvider("tcp")
            .connection(connection)
            .allowSoftware(true)
            .build();
    try {
      new FabricProvider().list(options);
    } catch (RdmaException e) {
      abort("needs gcc and libfabric: " + e.getMessage());
    }
    return new FabricProvider().open(options);
  }

  /** Only in the guest. */
  public static RdmaDevice overVerbs() throws IOException {
    return new VerbsProvider().open(DeviceOptions.builder().allowSoftware(true).build());
  }

  public static void eventually(BooleanSupplier condition) {
    long deadlineNanos = System.nanoTime() + PATIENCE.toNanos();
    while (!condition.getAsBoolean()) {
      assertThat(deadlineNanos - System.nanoTime()).as("the time left to wait").isPositive();
      LockSupport.parkNanos(1_000_000);
    }
  }
}
