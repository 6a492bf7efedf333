package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.rdma.SimulatedFabric;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** First contact, on a simulated fabric whose owner takes its time to make an endpoint. */
@Timeout(120)
class HandshakeStormTest {
  private static final int READERS = 1000;

  private final SimulatedFabric fabric = new SimulatedFabric(Duration.ofNanos(10_000), 100);
  private final CompletableFuture<Void> gate = new CompletableFuture<>();
  private final Set<Thread> makers = ConcurrentHashMap.newKeySet();
  private final ExecutorService readers = Executors.newCachedThreadPool();
  private TwoExecutors two;

  @BeforeEach
  void start() throws IOException {
    Runnable slowly =
        () -> {
          makers.add(Thread.currentThread());
          gate.join();
          fabric.pass(Duration.ofMillis(20));
        };
    SparkConf conf = new SparkConf(false).set(Settings.PEER_TIMEOUT, "10s");
    two =
        new TwoExecutors(
            fabric.device(slowly), fabric.device(() -> {}), conf, null, 4, fabric.clockNanos);
  }

  @AfterEach
  void stop() {
    gate.complete(null);
    readers.shutdownNow();
    two.close();
  }

  @Test
  void aThousandMeetOneAtTheSameMomentAndAllConnect() throws Exception {
    long registered = two.budget.usedBytes(MemoryBudget.Use.RDMA);
    List<Future<PeerAccess>> meetings =
        IntStream.range(0, READERS)
            .mapToObj(id -> readers.submit(() -> two.meetAs("r" + id)))
            .toList();
    // All are queued before the first endpoint is made, so none was made on the hello's thread.
    two.hellos.acquire(READERS);
    gate.complete(null);

    for (Future<PeerAccess> meeting : meetings) {
      assertThat(meeting.get().arena()).isNotNull();
    }
    assertThat(Duration.ofNanos(fabric.clockNanos.get()))
        .as("twice the timeout")
        .isGreaterThan(Duration.ofSeconds(20));
    assertThat(TwoExecutors.gauge(two.owner, "rdma.connections")).isEqualTo(READERS);
    assertThat(makers).hasSize(4);
    assertThat(two.budget.usedBytes(MemoryBudget.Use.RDMA) - registered)
        .isLessThan(2L * READERS * (9 << 10));
  }

  @Test
  void aQueueThatStandsStillIsGivenUp() throws Exception {
    Future<PeerAccess> meeting = readers.submit(two::connect);
    two.hellos.acquire();
    fabric.pass(Duration.ofSeconds(11));

    assertThat(meeting.get().rdmaFailed()).isTrue();
  }

  @Test
  void aPathThatDropsFullPacketsIsNotTakenForAConnection() {
    gate.complete(null);
    assertThat(two.connect().arena()).isNotNull();

    fabric.dropAnswersOver(1500);
    assertThat(two.connect().rdmaFailed()).isTrue();
  }
}
