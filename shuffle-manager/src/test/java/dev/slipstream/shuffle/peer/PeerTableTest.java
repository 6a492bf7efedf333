package dev.slipstream.shuffle.peer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.rdma.messages.LoopbackEndpoints;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.TaskKilledException;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Deadlines and the back-off, with meetings that end when and as the test says. */
class PeerTableTest {
  private static final BlockManagerId OWNER = TwoExecutors.OWNER;

  private final AtomicLong clockNanos = new AtomicLong();
  private final Semaphore begun = new Semaphore(0);
  private volatile CompletableFuture<PeerAccess> outcome = new CompletableFuture<>();

  @AutoClose
  private final PeerTable peers =
      new PeerTable(
          (self, owner, heard) -> {
            CompletableFuture<PeerAccess> mine = outcome;
            begun.release();
            return mine.join();
          },
          new ExecutorEventBuffer(),
          PeerAccess.UNKNOWN,
          Duration.ofDays(1),
          clockNanos::get);

  private PeerAccess reach() {
    return peers.reach(TwoExecutors.READER, List.of(OWNER), () -> {}).get(OWNER);
  }

  /**
   * Each look for a kill is a second, and each handshake takes 7 of them, with an answer in each.
   */
  @Test
  @Timeout(60)
  void neitherOurQueueNorTheOwnersCountsAsSilence() {
    PeerAccess reached = PeerAccess.unreached(List.of("/reached"), false, true);
    PeerTable.Handshake slow =
        (self, owner, heard) -> {
          for (long end = clockNanos.get() + TimeUnit.SECONDS.toNanos(7);
              clockNanos.get() < end; ) {
            LockSupport.parkNanos(10_000_000);
            heard.run();
          }
          return reached;
        };
    List<BlockManagerId> owners = ManyOwners.ids(65);
    Runnable tick = () -> clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(1));
    try (PeerTable table =
        new PeerTable(
            slow,
            new ExecutorEventBuffer(),
            PeerAccess.UNKNOWN,
            Duration.ofSeconds(5),
            clockNanos::get)) {
      Runnable killed =
          () -> {
            throw new TaskKilledException();
          };
      assertThatThrownBy(() -> table.reach(TwoExecutors.READER, owners, killed))
          .isInstanceOf(TaskKilledException.class);

      assertThat(table.reach(TwoExecutors.READER, owners.subList(64, 65), tick).values())
          .containsExactly(reached);
    }
  }

  @Test
  @Timeout(60)
  void aSilentOwnerIsFirstLeftOutAndThenGivenUp() {
    Runnable hour = () -> clockNanos.addAndGet(TimeUnit.HOURS.toNanos(6));

    assertThat(peers.reachPrompt(TwoExecutors.READER, List.of(OWNER), hour)).isEmpty();
    assertThat(Duration.ofNanos(clockNanos.get())).isLessThan(Duration.ofDays(1));
    assertThat(peers.reach(TwoExecutors.READER, List.of(OWNER), hour))
        .containsEntry(OWNER, PeerAccess.UNKNOWN);
    outcome.complete(PeerAccess.UNKNOWN);
  }

  @Test
  @Timeout(60)
  void thePauseDoublesUpToFiveMinutesAndNoTaskWaitsForARetry() {
    outcome.complete(PeerAccess.unreached(List.of("/first"), true, true));
    PeerAccess failed = reach();
    begun.acquireUninterruptibly();
    for (long seconds : new long[] {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}) {
      outcome = new CompletableFuture<>();
      clockNanos.addAndGet(TimeUnit.SECONDS.toNanos(seconds) - 1);
      peers.sweep();
      assertThat(reach()).isSameAs(failed);
      LockSupport.parkNanos(20_000_000);
      assertThat(begun.availablePermits()).as("meetings within %d s", seconds).isZero();

      clockNanos.incrementAndGet();
      assertThat(reach()).isSameAs(failed);
      begun.acquireUninterruptibly();
      PeerAccess again = PeerAccess.unreached(List.of("/again"), true, true);
      outcome.complete(again);
      LoopbackEndpoints.eventually(() -> reach() == again);
      failed = again;
    }
  }
}
