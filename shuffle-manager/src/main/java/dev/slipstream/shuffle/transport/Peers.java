package dev.slipstream.shuffle.transport;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.ThreadUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The executors that this one reads from. Each is met once, and all tasks share the result. */
public final class Peers implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Peers.class);
  private static final int MEETINGS_AT_ONCE = 16;
  private static final long KILL_CHECK_MILLIS = 100;

  private record Acquaintance(CompletableFuture<Peer> peer, long sinceNanos) {
    Duration age() {
      return Duration.ofNanos(System.nanoTime() - sinceNanos);
    }
  }

  private final Meeting meeting;
  private final Peer own;
  private final Duration timeout;
  private final Map<BlockManagerId, Acquaintance> known = new ConcurrentHashMap<>();
  private final ExecutorService meetings =
      ThreadUtils.newDaemonCachedThreadPool("slipstream-meeting", MEETINGS_AT_ONCE, 10);

  /** The caller keeps and closes {@code own}, which is this executor as its own tasks read it. */
  public Peers(Meeting meeting, Peer own, Duration timeout) {
    this.meeting = meeting;
    this.own = own;
    this.timeout = timeout;
  }

  /**
   * Meets, in parallel, those owners that are new. One that takes too long counts as a stranger for
   * now.
   *
   * @param killCheck throws if the task has been killed
   */
  public Map<BlockManagerId, Peer> reach(
      BlockManagerId self, Collection<BlockManagerId> owners, Runnable killCheck) {
    Map<BlockManagerId, Peer> peers = new HashMap<>();
    Map<BlockManagerId, Acquaintance> others = new HashMap<>();
    for (BlockManagerId owner : owners) {
      if (owner.executorId().equals(self.executorId())) {
        peers.put(owner, own);
      } else {
        others.put(owner, known.computeIfAbsent(owner, unmet -> startMeeting(self, unmet)));
      }
    }
    others.forEach(
        (owner, acquaintance) -> peers.put(owner, await(owner, acquaintance, killCheck)));
    return peers;
  }

  private Acquaintance startMeeting(BlockManagerId self, BlockManagerId owner) {
    CompletableFuture<Peer> peer =
        CompletableFuture.supplyAsync(() -> meeting.meet(self, owner), meetings)
            .exceptionally(
                cause -> {
                  LOG.warn(
                      "Reading executor {} by tcp: meeting it failed", owner.executorId(), cause);
                  return Peer.STRANGER;
                });
    return new Acquaintance(peer, System.nanoTime());
  }

  private Peer await(BlockManagerId owner, Acquaintance acquaintance, Runnable killCheck) {
    while (!acquaintance.peer.isDone() && acquaintance.age().compareTo(timeout) < 0) {
      try {
        return acquaintance.peer.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException | ExecutionException e) {
        killCheck.run();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        killCheck.run();
        break;
      }
    }
    if (!acquaintance.peer.isDone()) {
      LOG.warn(
          "This task reads executor {} by tcp: it has not answered in {} ms",
          owner.executorId(),
          acquaintance.age().toMillis());
    }
    return acquaintance.peer.getNow(Peer.STRANGER);
  }

  /** Lets go of dead peers and broken connections. A peer that is needed again is met again. */
  public void sweep() {
    known.forEach(
        (owner, acquaintance) -> {
          if (acquaintance.peer.isDone()
              && acquaintance.peer.join().isObsolete(acquaintance.age())
              && known.remove(owner, acquaintance)) {
            acquaintance.peer.join().close();
          }
        });
  }

  public void forget(int shuffleId) {
    Stream.concat(
            Stream.of(own), known.values().stream().map(other -> other.peer.getNow(Peer.STRANGER)))
        .map(Peer::arena)
        .filter(Objects::nonNull)
        .forEach(arena -> arena.forget(shuffleId));
  }

  @Override
  public void close() {
    meetings.shutdownNow();
    for (Acquaintance acquaintance : known.values()) {
      // A meeting that is still under way closes its own result.
      var unused = acquaintance.peer.thenAccept(Peer::close);
    }
    known.clear();
  }
}
