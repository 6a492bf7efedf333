package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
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
 * The executors that this one reads from. There is one handshake with each, and all tasks share the
 * result.
 *
 * <p>When RDMA to one fails, all tasks read it by TCP. The handshake is tried again after a pause,
 * which doubles with each failure in a row, and no task waits for that.
 */
public final class PeerTable implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PeerTable.class);
  private static final int HANDSHAKES_AT_ONCE = 16;
  private static final long KILL_CHECK_MILLIS = 100;
  private static final Duration FIRST_PAUSE = Duration.ofSeconds(1);
  private static final Duration LONGEST_PAUSE = Duration.ofMinutes(5);

  /**
   * One handshake, and its result.
   *
   * @param sinceNanos when it began, and once it is over, when it ended
   * @param pause before the next, if RDMA fails
   * @param meanwhile what tasks use instead of waiting for it
   */
  private record PeerEntry(
      CompletableFuture<PeerAccess> peer,
      AtomicLong sinceNanos,
      Duration pause,
      @Nullable PeerAccess meanwhile) {}

  private final BiFunction<BlockManagerId, BlockManagerId, PeerAccess> handshake;
  private final ExecutorEventBuffer events;
  private final PeerAccess own;
  private final Duration timeout;
  private final LongSupplier nanoClock;
  private final Map<BlockManagerId, PeerEntry> known = new ConcurrentHashMap<>();
  private final ExecutorService handshakes =
      ThreadUtils.newDaemonCachedThreadPool("slipstream-handshake", HANDSHAKES_AT_ONCE, 10);

  /** The caller keeps and closes {@code own}, which is this executor as its own tasks read it. */
  public PeerTable(TransportNegotiator negotiator, PeerAccess own, Duration timeout) {
    this(negotiator::connect, negotiator.events(), own, timeout, System::nanoTime);
  }

  PeerTable(
      BiFunction<BlockManagerId, BlockManagerId, PeerAccess> handshake,
      ExecutorEventBuffer events,
      PeerAccess own,
      Duration timeout,
      LongSupplier nanoClock) {
    this.handshake = handshake;
    this.events = events;
    this.own = own;
    this.timeout = timeout;
    this.nanoClock = nanoClock;
  }

  /**
   * Connects, in parallel, to those owners that are new. One that takes too long counts as unknown
   * for now.
   *
   * @param killCheck throws if the task has been killed
   */
  public Map<BlockManagerId, PeerAccess> reach(
      BlockManagerId self, Collection<BlockManagerId> owners, Runnable killCheck) {
    Map<BlockManagerId, PeerAccess> peers = new HashMap<>();
    Map<BlockManagerId, PeerEntry> others = new HashMap<>();
    for (BlockManagerId owner : owners) {
      if (owner.executorId().equals(self.executorId())) {
        peers.put(owner, own);
      } else {
        others.put(owner, known.compute(owner, (id, earlier) -> renewed(self, id, earlier)));
      }
    }
    others.forEach((owner, entry) -> peers.put(owner, await(owner, entry, killCheck)));
    return peers;
  }

  private PeerEntry renewed(
      BlockManagerId self, BlockManagerId owner, @Nullable PeerEntry earlier) {
    if (earlier == null) {
      return startHandshake(self, owner, FIRST_PAUSE, null);
    }
    PeerEntry current = withoutBrokenLink(owner, earlier);
    PeerAccess peer = current.peer.getNow(PeerAccess.UNKNOWN);
    if (!peer.rdmaFailed() || age(current).compareTo(current.pause) < 0) {
      return current;
    }
    Duration longer = Collections.min(List.of(current.pause.multipliedBy(2), LONGEST_PAUSE));
    return startHandshake(self, owner, longer, peer);
  }

  private PeerEntry withoutBrokenLink(BlockManagerId owner, PeerEntry entry) {
    PeerAccess peer = entry.peer.getNow(PeerAccess.UNKNOWN);
    if (peer.arena() == null || !peer.arena().access().hasFailed()) {
      return entry;
    }
    peer.close();
    Duration pause = age(entry).compareTo(LONGEST_PAUSE) > 0 ? FIRST_PAUSE : entry.pause;
    LOG.info(
        "The RDMA connection to executor {} has ended; it is read by tcp for at least {} s",
        owner.executorId(),
        pause.toSeconds());
    events.fellBack(FallbackKinds.PEER_BY_TCP, "its RDMA connection had ended");
    return new PeerEntry(
        CompletableFuture.completedFuture(PeerAccess.unreached(peer.localDirs(), true, true)),
        new AtomicLong(nanoClock.getAsLong()),
        pause,
        null);
  }

  private PeerEntry startHandshake(
      BlockManagerId self, BlockManagerId owner, Duration pause, @Nullable PeerAccess meanwhile) {
    AtomicLong sinceNanos = new AtomicLong(nanoClock.getAsLong());
    String id = owner.executorId();
    CompletableFuture<PeerAccess> peer =
        CompletableFuture.supplyAsync(() -> handshake.apply(self, owner), handshakes)
            .exceptionally(
                cause -> {
                  LOG.warn("Reading executor {} by tcp: the handshake failed", id, cause);
                  events.fellBack(FallbackKinds.PEER_BY_TCP, "the handshake failed: " + cause);
                  return PeerAccess.UNKNOWN;
                })
            .whenComplete((result, cause) -> sinceNanos.set(nanoClock.getAsLong()));
    return new PeerEntry(peer, sinceNanos, pause, meanwhile);
  }

  private Duration age(PeerEntry entry) {
    return Duration.ofNanos(nanoClock.getAsLong() - entry.sinceNanos.get());
  }

  private PeerAccess await(BlockManagerId owner, PeerEntry entry, Runnable killCheck) {
    if (entry.meanwhile != null) {
      return entry.peer.getNow(entry.meanwhile);
    }
    while (!entry.peer.isDone() && age(entry).compareTo(timeout) < 0) {
      try {
        return entry.peer.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException | ExecutionException e) {
        killCheck.run();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        killCheck.run();
        break;
      }
    }
    if (!entry.peer.isDone()) {
      LOG.warn(
          "This task reads executor {} by tcp: it has not answered in {} ms",
          owner.executorId(),
          age(entry).toMillis());
      events.fellBack(
          FallbackKinds.PEER_BY_TCP, "it did not answer within " + Settings.PEER_TIMEOUT);
    }
    return entry.peer.getNow(PeerAccess.UNKNOWN);
  }

  /**
   * Lets go of dead peers and idle connections. A peer that is needed again gets a new handshake.
   */
  public void sweep() {
    for (BlockManagerId owner : List.copyOf(known.keySet())) {
      PeerEntry entry = known.computeIfPresent(owner, this::withoutBrokenLink);
      if (entry != null
          && entry.peer.isDone()
          && entry.peer.join().isObsolete(age(entry))
          && known.remove(owner, entry)) {
        entry.peer.join().close();
      }
    }
  }

  public void forget(int shuffleId) {
    Stream.concat(
            Stream.of(own),
            known.values().stream().map(other -> other.peer.getNow(PeerAccess.UNKNOWN)))
        .map(PeerAccess::arena)
        .filter(Objects::nonNull)
        .forEach(arena -> arena.forget(shuffleId));
  }

  @Override
  public void close() {
    handshakes.shutdownNow();
    for (PeerEntry entry : known.values()) {
      // A handshake that is still under way closes its own result.
      var unused = entry.peer.thenAccept(PeerAccess::close);
    }
    known.clear();
  }
}
