package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.Fallbacks;
import dev.slipstream.common.metrics.Journal;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The executors that this one reads from. Each is met once, and all tasks share the result.
 *
 * <p>When RDMA to one fails, all tasks read it by TCP. It is met again after a pause, which doubles
 * with each failure in a row, and no task waits for that meeting.
 */
public final class Peers implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Peers.class);
  private static final int MEETINGS_AT_ONCE = 16;
  private static final long KILL_CHECK_MILLIS = 100;
  private static final Duration FIRST_PAUSE = Duration.ofSeconds(1);
  private static final Duration LONGEST_PAUSE = Duration.ofMinutes(5);

  /**
   * One meeting.
   *
   * @param sinceNanos when it began, and once it is over, when it ended
   * @param pause before the next, if RDMA fails
   * @param meanwhile what tasks use instead of waiting for it
   */
  private record Acquaintance(
      CompletableFuture<Peer> peer,
      AtomicLong sinceNanos,
      Duration pause,
      @Nullable Peer meanwhile) {}

  private final BiFunction<BlockManagerId, BlockManagerId, Peer> meeting;
  private final Journal journal;
  private final Peer own;
  private final Duration timeout;
  private final LongSupplier nanoClock;
  private final Map<BlockManagerId, Acquaintance> known = new ConcurrentHashMap<>();
  private final ExecutorService meetings =
      ThreadUtils.newDaemonCachedThreadPool("slipstream-meeting", MEETINGS_AT_ONCE, 10);

  /** The caller keeps and closes {@code own}, which is this executor as its own tasks read it. */
  public Peers(Meeting meeting, Peer own, Duration timeout) {
    this(meeting::meet, meeting.journal(), own, timeout, System::nanoTime);
  }

  Peers(
      BiFunction<BlockManagerId, BlockManagerId, Peer> meeting,
      Journal journal,
      Peer own,
      Duration timeout,
      LongSupplier nanoClock) {
    this.meeting = meeting;
    this.journal = journal;
    this.own = own;
    this.timeout = timeout;
    this.nanoClock = nanoClock;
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
        others.put(owner, known.compute(owner, (id, earlier) -> renewed(self, id, earlier)));
      }
    }
    others.forEach(
        (owner, acquaintance) -> peers.put(owner, await(owner, acquaintance, killCheck)));
    return peers;
  }

  private Acquaintance renewed(
      BlockManagerId self, BlockManagerId owner, @Nullable Acquaintance earlier) {
    if (earlier == null) {
      return startMeeting(self, owner, FIRST_PAUSE, null);
    }
    Acquaintance current = withoutBrokenLink(owner, earlier);
    Peer peer = current.peer.getNow(Peer.STRANGER);
    if (!peer.rdmaFailed() || age(current).compareTo(current.pause) < 0) {
      return current;
    }
    Duration longer = Collections.min(List.of(current.pause.multipliedBy(2), LONGEST_PAUSE));
    return startMeeting(self, owner, longer, peer);
  }

  private Acquaintance withoutBrokenLink(BlockManagerId owner, Acquaintance acquaintance) {
    Peer peer = acquaintance.peer.getNow(Peer.STRANGER);
    if (peer.arena() == null || !peer.arena().access().hasFailed()) {
      return acquaintance;
    }
    peer.close();
    Duration pause =
        age(acquaintance).compareTo(LONGEST_PAUSE) > 0 ? FIRST_PAUSE : acquaintance.pause;
    LOG.info(
        "The RDMA connection to executor {} has ended; it is read by tcp for at least {} s",
        owner.executorId(),
        pause.toSeconds());
    journal.fellBack(Fallbacks.PEER_BY_TCP, "its RDMA connection had ended");
    return new Acquaintance(
        CompletableFuture.completedFuture(Peer.unreached(peer.localDirs(), true)),
        new AtomicLong(nanoClock.getAsLong()),
        pause,
        null);
  }

  private Acquaintance startMeeting(
      BlockManagerId self, BlockManagerId owner, Duration pause, @Nullable Peer meanwhile) {
    AtomicLong sinceNanos = new AtomicLong(nanoClock.getAsLong());
    CompletableFuture<Peer> peer =
        CompletableFuture.supplyAsync(() -> meeting.apply(self, owner), meetings)
            .exceptionally(
                cause -> {
                  LOG.warn(
                      "Reading executor {} by tcp: meeting it failed", owner.executorId(), cause);
                  journal.fellBack(Fallbacks.PEER_BY_TCP, "meeting it failed: " + cause);
                  return Peer.STRANGER;
                })
            .whenComplete((met, cause) -> sinceNanos.set(nanoClock.getAsLong()));
    return new Acquaintance(peer, sinceNanos, pause, meanwhile);
  }

  private Duration age(Acquaintance acquaintance) {
    return Duration.ofNanos(nanoClock.getAsLong() - acquaintance.sinceNanos.get());
  }

  private Peer await(BlockManagerId owner, Acquaintance acquaintance, Runnable killCheck) {
    if (acquaintance.meanwhile != null) {
      return acquaintance.peer.getNow(acquaintance.meanwhile);
    }
    while (!acquaintance.peer.isDone() && age(acquaintance).compareTo(timeout) < 0) {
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
          age(acquaintance).toMillis());
      journal.fellBack(Fallbacks.PEER_BY_TCP, "it did not answer within " + Settings.PEER_TIMEOUT);
    }
    return acquaintance.peer.getNow(Peer.STRANGER);
  }

  /** Lets go of dead peers and idle connections. A peer that is needed again is met again. */
  public void sweep() {
    for (BlockManagerId owner : List.copyOf(known.keySet())) {
      Acquaintance acquaintance = known.computeIfPresent(owner, this::withoutBrokenLink);
      if (acquaintance != null
          && acquaintance.peer.isDone()
          && acquaintance.peer.join().isObsolete(age(acquaintance))
          && known.remove(owner, acquaintance)) {
        acquaintance.peer.join().close();
      }
    }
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
