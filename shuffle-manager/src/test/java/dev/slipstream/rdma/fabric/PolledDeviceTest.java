package dev.slipstream.rdma.fabric;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.WorkRequest;
import dev.slipstream.rdma.engine.EventLoop;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;

/** The tcp provider's datagrams under EFA's name, and so with no descriptor to wait on. */
@ExtendWith(Libfabric.class)
@Timeout(60)
class PolledDeviceTest {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private static FabricDevice open() throws RdmaException {
    long[] list = new long[1];
    FabricLibrary.check(FabricLibrary.findPorts("tcp", 1, 0, 0, list), "list");
    try {
      byte[] description = new byte[FabricPort.BYTES];
      for (long info = list[0]; ; ) {
        long next = FabricLibrary.describePort(info, description);
        FabricPort port = FabricPort.parse(info, ConnectionMode.DATAGRAM, description);
        if (port.address().equals(Optional.of(InetAddress.getLoopbackAddress()))) {
          System.arraycopy("efa\0".getBytes(StandardCharsets.UTF_8), 0, description, 0, 4);
          DeviceOptions options = DeviceOptions.builder().build();
          port = FabricPort.parse(info, ConnectionMode.DATAGRAM, description);
          return (FabricDevice) new FabricDevice(port, options).open(options);
        }
        assertThat(next).as("a port on the loopback address").isNotZero();
        info = next;
      }
    } finally {
      FabricLibrary.freePorts(list[0]);
    }
  }

  @Test
  void itsThreadServesReadsAndSleepsBetweenPollsWhileAPeerIsSilent() throws Exception {
    try (FabricDevice near = open();
        FabricDevice far = open();
        BufferPool sources = new BufferPool(far, 1, 8, MemoryRegion.Access.REMOTE_READ);
        BufferPool targets = new BufferPool(near, 1, 8, MemoryRegion.Access.LOCAL_WRITE);
        BufferPool.PooledBuffer source = sources.tryLease();
        BufferPool.PooledBuffer target = targets.tryLease()) {
      RdmaEndpoint reader = near.createEndpoint(EndpointOptions.depths(1, 0));
      reader.connect(
          far.createEndpoint(EndpointOptions.depths(1, 0)).accept(reader.offer()), PATIENCE);
      WorkRequest read = new WorkRequest().read(source.remote(), 0).local(target, 0, 8);
      source.bytes().putLong(0, 42);
      reader.await(reader.post(read), PATIENCE);
      assertThat(target.bytes().getLong(0)).isEqualTo(42);

      AtomicLong passes = new AtomicLong();
      long startNanos = System.nanoTime();
      synchronized (far.endpoints().get(0).lock()) {
        reader.post(read);
        reader.poll();
        near.loop()
            .schedule(
                new EventLoop.Task(
                    () -> {
                      passes.incrementAndGet();
                      return EventLoop.Next.SOON;
                    }));
        LoopbackEndpoints.eventually(() -> passes.get() > 200);
      }

      // A loop that sleeps a millisecond at a time cannot be faster, however fast the machine is.
      assertThat(passes.get()).isLessThan(20 + (System.nanoTime() - startNanos) / 1_000_000);
    }
  }
}
