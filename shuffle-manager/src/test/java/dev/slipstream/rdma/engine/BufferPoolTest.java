package dev.slipstream.rdma.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.rdma.BufferPool;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.TimedOutException;
import dev.slipstream.rdma.WrongStateException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class BufferPoolTest {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private RdmaDevice device;
  private BufferPool pool;

  @BeforeEach
  void open() throws IOException {
    device = new OutOfOrderDevice(1, -1);
    pool = new BufferPool(device, 2, 100, MemoryRegion.Access.LOCAL_WRITE);
  }

  @AfterEach
  void close() {
    pool.close();
    device.close();
  }

  @Test
  void leasesSeparateBuffersUpToItsCount() throws Exception {
    try (BufferPool.PooledBuffer first = pool.lease(PATIENCE);
        BufferPool.PooledBuffer second = pool.lease(PATIENCE)) {
      assertThat(second.address() - first.address()).isEqualTo(100);
      assertThat(second.remote()).isEqualTo(first.whole().remote().slice(100, 100));
      assertThat(pool.tryLease()).isNull();
      assertThatThrownBy(() -> pool.lease(Duration.ofMillis(1)))
          .isInstanceOf(TimedOutException.class)
          .hasMessage("none of 2 buffers came back in 1 ms");
    }
    assertThat(pool.available()).isEqualTo(2);
  }

  @Test
  void runsNeverOverlapAndAreRefusedOnlyIfNoGapFits() throws Exception {
    Random random = new Random(1);
    List<BufferPool.PooledBuffer> out = new ArrayList<>();
    char[] map = ".".repeat(64).toCharArray();
    try (BufferPool runs =
        new BufferPool(device, map.length, 10, MemoryRegion.Access.LOCAL_WRITE)) {
      for (int step = 0; step < 5000; step++) {
        boolean returns = !out.isEmpty() && random.nextInt(5) < 2;
        int bytes = 1 + random.nextInt(200);
        int gap = new String(map).indexOf(".".repeat((bytes + 9) / 10));
        var buffer = returns ? out.remove(random.nextInt(out.size())) : runs.tryLease(bytes);
        int first = buffer == null ? -1 : (int) (buffer.address() - buffer.whole().address()) / 10;
        if (returns) {
          buffer.close();
        } else {
          assertThat(first).isEqualTo(gap);
          Optional.ofNullable(buffer).ifPresent(out::add);
        }
        if (buffer != null) {
          Arrays.fill(map, first, first + (int) buffer.length() / 10, returns ? '.' : '#');
        }
      }
      out.forEach(BufferPool.PooledBuffer::close);
      assertThat(runs.available()).isEqualTo(map.length);
    }
  }

  @Test
  void aWaiterGetsTheBufferThatComesBackOrHearsOfTheClose() throws Exception {
    BufferPool.PooledBuffer kept = pool.lease(PATIENCE);
    BufferPool.PooledBuffer passed = pool.lease(PATIENCE);
    passed.bytes().position(7);
    Executor later = CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS);
    later.execute(passed::close);
    BufferPool.PooledBuffer again = pool.lease(Duration.ofDays(1));
    assertThat(again.address()).isEqualTo(passed.address());
    assertThat(again.bytes().remaining()).isEqualTo(100);

    later.execute(pool::close);
    assertThatThrownBy(() -> pool.lease(Duration.ofDays(1)))
        .isInstanceOf(WrongStateException.class);
    again.close();
    assertThatThrownBy(again::close).hasMessageContaining("twice");
    pool.close();
    // Unmapped memory would crash here.
    assertThat(kept.bytes().put(0, (byte) 9).get(0)).isEqualTo((byte) 9);
    kept.close();
  }
}
