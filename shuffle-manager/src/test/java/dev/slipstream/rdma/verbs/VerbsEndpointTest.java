package dev.slipstream.rdma.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.Endpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.ReadBatch;
import dev.slipstream.rdma.Region;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("verbs")
class VerbsEndpointTest {
  /** More than Soft-RoCE's largest message. */
  private static final int SIZE = 9 << 20;

  private static final int DEPTH = 8;
  private static final Duration TIMEOUT = Duration.ofSeconds(60);

  private SharedMemory memory;
  private Device device;
  private Region source;
  private Region target;
  private Endpoint reader;
  private Endpoint owner;

  @BeforeEach
  void connect() throws IOException {
    memory = SharedMemory.create("test", 2L * SIZE);
    byte[] pattern = new byte[100_003];
    new Random(1).nextBytes(pattern);
    for (ByteBuffer bytes = memory.view(0, SIZE); bytes.hasRemaining(); ) {
      bytes.put(pattern, 0, Math.min(pattern.length, bytes.remaining()));
    }
    device = VerbsDevice.open(new byte[4], true);
    source = device.register(memory.address(), SIZE, Region.Access.REMOTE_READ);
    target = device.register(memory.address() + SIZE, SIZE, Region.Access.LOCAL_WRITE);
    reader = device.createEndpoint(DEPTH);
    owner = device.createEndpoint(1);
    reader.connect(owner.address());
    owner.connect(reader.address());
  }

  @AfterEach
  void close() {
    device.close();
    memory.close();
  }

  private ReadBatch batch(Region from, long offset, int length) {
    return new ReadBatch(target)
        .add(new ReadBatch.Read(from.address() + offset, from.remoteKey(), length, false));
  }

  private void run(ReadBatch batch) throws RdmaException {
    reader.await(reader.post(batch, TIMEOUT), TIMEOUT);
  }

  @Test
  void splitsAReadAtTheLargestMessage() throws IOException {
    run(batch(source, 0, SIZE));
    assertThat(memory.view(SIZE, SIZE)).isEqualTo(memory.view(0, SIZE));
  }

  @Test
  void threadsShareAnEndpointWithMoreReadsThanItsDepth() throws Exception {
    List<Callable<Boolean>> threads = new ArrayList<>();
    for (int thread = 0; thread < 3; thread++) {
      long from = thread * 70_001L;
      long to = SIZE + thread * (1L << 20);
      ReadBatch reads =
          new ReadBatch(device.register(memory.address() + to, 1 << 20, Region.Access.LOCAL_WRITE));
      for (int index = 0; index < 25 * DEPTH; index++) {
        reads.add(
            new ReadBatch.Read(
                source.address() + from + index * 100L, source.remoteKey(), 100, index % 7 == 0));
      }
      threads.add(
          () -> {
            run(reads);
            return memory.view(to, 2500 * DEPTH).equals(memory.view(from, 2500 * DEPTH));
          });
    }
    ExecutorService pool = Executors.newCachedThreadPool();
    for (Future<Boolean> equal : pool.invokeAll(threads)) {
      assertThat(equal.get()).isTrue();
    }
    pool.shutdown();
  }

  @Test
  void aReadPastTheRegionFailsAndItsCauseIsKept() {
    assertThatThrownBy(() -> run(batch(source, SIZE - 1, 2)))
        .hasMessageContaining("remote access error");
    assertThat(reader.isOpen()).isFalse();
    assertThatThrownBy(() -> run(batch(source, 0, 1))).hasMessageContaining("remote access error");
  }

  @Test
  void aLandingBufferIsHiddenFromPeers() {
    assertThatThrownBy(() -> run(batch(target, 0, 1))).hasMessageContaining("remote access error");
  }

  @Test
  void aDeadPeerIsAnExceptionAndNoHang() throws IOException {
    owner.close();
    long ticket = reader.post(batch(source, 0, 1), TIMEOUT);
    assertThatThrownBy(() -> reader.await(ticket, Duration.ofMillis(200)))
        .isInstanceOf(RdmaException.class);
    assertThat(reader.isOpen()).isFalse();
  }

  @Test
  void aClosedDeviceRefusesAllWork() {
    device.close();
    source.close();
    assertThatThrownBy(() -> run(batch(source, 0, 1))).hasMessageContaining("closed");
    assertThatThrownBy(() -> device.createEndpoint(1)).hasMessageContaining("closed");
  }

  @Test
  void aBadAddressOrRegionIsAnException() {
    assertThatThrownBy(() -> device.createEndpoint(1).connect(new byte[5]))
        .hasMessageContaining("36 bytes");
    assertThatThrownBy(() -> device.createEndpoint(1).connect(new byte[36]))
        .hasMessageContaining("cannot connect");
    assertThatThrownBy(() -> device.register(4096, 4096, Region.Access.REMOTE_READ))
        .hasMessageContaining("cannot register 4 KiB");
  }
}
