package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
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
 * <p>A task gives up on a handshake when its peer has been silent for the timeout, however long the
 * queue before it is, here or there. One that still waits for a thread is given up only when no
 * other has got on for that long.
 *
 * <p>When RDMA to one fails, all tasks read it by TCP. The handshake is tried again after a pause,
 * which doubles with each failure in a row, and no task waits for that.
 */
public final class PeerTable implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PeerTable.class);
  private static final int HANDSHAKES_AT_ONCE = 64;
  private static final long KILL_CHECK_MILLIS = 100;

  /** An owner that leaves its handshake unanswered for so long is read after all the others. */
  private static final Duration PROMPT = Duration.ofMillis(250);

  private static final Duration FIRST_PAUSE = Duration.ofSeconds(1);
  private static final Duration LONGEST_PAUSE = Duration.ofMinutes(5);

  /** A reader's side of a handshake. */
  @FunctionalInterface
  interface Handshake {
    /** Calls {@code heard} at each answer of the owner. */
    PeerAccess connect(BlockManagerId self, BlockManagerId owner, Runnable heard);
  }

  /**
   * One handshake, and its result.
   *
   * @param pause before the next, if RDMA fails
   * @param meanwhile what tasks use instead of waiting for it
   */
  private record PeerEntry(
      CompletableFuture<PeerAccess> peer,
      HandshakeProgress progress,
      Duration pause,
      @Nullable PeerAccess meanwhile) {}

  /** When a handshake last got on, and once it is over, when it ended. */
  private final class HandshakeProgress {
    private long sinceNanos = nanoClock.getAsLong();
    private boolean begun;
    private boolean over;

    /** The owner also answers after the end, when the connection is kept alive. */
    synchronized void note() {
      if (!over) {
        begun = true;
        sinceNanos = nanoClock.getAsLong();
        progressNanos.set(sinceNanos);
      }
    }

    synchronized HandshakeProgress end() {
      note();
      over = true;
      return this;
    }

    /** One that waits for a thread gets on whenever those before it do. */
    synchronized Duration age() {
      long lastNanos = begun ? sinceNanos : Math.max(sinceNanos, progressNanos.get());
      return Duration.ofNanos(nanoClock.getAsLong() - lastNanos);
    }
  }

  private final Handshake handshake;
  private final ExecutorEventBuffer events;
  private final PeerAccess own;
  private final Duration timeout;
  private final LongSupplier nanoClock;
  private final Map<BlockManagerId, PeerEntry> known = new ConcurrentHashMap<>();

  /** When any handshake last got on. */
  private final AtomicLong progressNanos;

  private final ExecutorService handshakes =
      ThreadUtils.newDaemonCachedThreadPool("slipstream-handshake", HANDSHAKES_AT_ONCE, 10);

  /** The caller keeps and closes {@code own}, which is this executor as its own tasks read it. */
  public PeerTable(TransportNegotiator negotiator, PeerAccess own, Duration timeout) {
    this(negotiator, negotiator.events(), own, timeout, System::nanoTime);
  }

  PeerTable(
      Handshake handshake,
      ExecutorEventBuffer events,
      PeerAccess own,
      Duration timeout,
      LongSupplier nanoClock) {
    this.handshake = handshake;
    this.events = events;
    this.own = own;
    this.timeout = timeout;
    this.nanoClock = nanoClock;
    progressNanos = new AtomicLong(nanoClock.getAsLong());
  }

  /**
   * Connects, in parallel, to those owners that are new. One that takes too long counts as unknown
   * for now.
   *
   * @param killCheck throws if the task has been killed
   */
  public Map<BlockManagerId, PeerAccess> reach(
      BlockManagerId self, Collection<BlockManagerId> owners, Runnable killCheck) {
    return reach(self, owners, (owner, entry) -> awaitOrGiveUp(owner, entry, killCheck));
  }

  /** The same, but leaves out those that are slow to answer, for a task that has others to read. */
  public Map<BlockManagerId, PeerAccess> reachPrompt(
      BlockManagerId self, Collection<BlockManagerId> owners, Runnable killCheck) {
    Duration patience = Collections.min(List.of(PROMPT, timeout));
    return reach(self, owners, (owner, entry) -> await(entry, patience, killCheck));
  }

  private Map<BlockManagerId, PeerAccess> reach(
      BlockManagerId self,
      Collection<BlockManagerId> owners,
      BiFunction<BlockManagerId, PeerEntry, Optional<PeerAccess>> wait) {
    Map<BlockManagerId, PeerAccess> peers = new HashMap<>();
    Map<BlockManagerId, PeerEntry> others = new LinkedHashMap<>();
    for (BlockManagerId owner : owners) {
      if (owner.executorId().equals(self.executorId())) {
        peers.put(owner, own);
      } else {
        others.put(owner, known.compute(owner, (id, earlier) -> renewed(self, id, earlier)));
      }
    }
    others.forEach(
        (owner, entry) -> wait.apply(owner, entry).ifPresent(peer -> peers.put(owner, peer)));
    return peers;
  }

  private PeerEntry renewed(
      BlockManagerId self, BlockManagerId owner, @Nullable PeerEntry earlier) {
    if (earlier == null) {
      return startHandshake(self, owner, FIRST_PAUSE, null);
    }
    PeerEntry current = withoutBrokenLink(owner, earlier);
    PeerAccess peer = current.peer.getNow(PeerAccess.UNKNOWN);
    if (!peer.rdmaFailed() || current.progress.age().compareTo(current.pause) < 0) {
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
    Duration pause = entry.progress.age().compareTo(LONGEST_PAUSE) > 0 ? FIRST_PAUSE : entry.pause;
    LOG.info(
        "The RDMA connection to executor {} has ended; it is read by tcp for at least {} s",
        owner.executorId(),
        pause.toSeconds());
    events.fellBack(FallbackKinds.PEER_BY_TCP, "its RDMA connection had ended");
    return new PeerEntry(
        CompletableFuture.completedFuture(PeerAccess.unreached(peer.localDirs(), true, true)),
        new HandshakeProgress().end(),
        pause,
        null);
  }

  private PeerEntry startHandshake(
      BlockManagerId self, BlockManagerId owner, Duration pause, @Nullable PeerAccess meanwhile) {
    HandshakeProgress progress = new HandshakeProgress();
    Supplier<PeerAccess> connect =
        () -> {
          progress.note();
          try {
            return handshake.connect(self, owner, progress::note);
          } finally {
            progress.end();
          }
        };
    String id = owner.executorId();
    CompletableFuture<PeerAccess> peer =
        CompletableFuture.supplyAsync(connect, handshakes)
            .exceptionally(
                cause -> {
                  LOG.warn("Reading executor {} by tcp: the handshake failed", id, cause);
                  events.fellBack(FallbackKinds.PEER_BY_TCP, "the handshake failed: " + cause);
                  return PeerAccess.UNKNOWN;
                });
    return new PeerEntry(peer, progress, pause, meanwhile);
  }

  /** Empty if the handshake has not got on for so long. */
  private Optional<PeerAccess> await(PeerEntry entry, Duration patience, Runnable killCheck) {
    while (entry.meanwhile == null
        && !entry.peer.isDone()
        && entry.progress.age().compareTo(patience) < 0) {
      try {
        entry.peer.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException | ExecutionException e) {
        killCheck.run();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        killCheck.run();
        break;
      }
    }
    return Optional.ofNullable(entry.peer.isDone() ? entry.peer.join() : entry.meanwhile);
  }

  private Optional<PeerAccess> awaitOrGiveUp(
      BlockManagerId owner, PeerEntry entry, Runnable killCheck) {
    Optional<PeerAccess> peer = await(entry, timeout, killCheck);
    if (peer.isPresent()) {
      return peer;
    }
    LOG.warn(
        "This task reads executor {} by tcp: it has not answered in {} ms",
        owner.executorId(),
        entry.progress.age().toMillis());
    events.fellBack(FallbackKinds.PEER_BY_TCP, "it did not answer within " + Settings.PEER_TIMEOUT);
    return Optional.of(PeerAccess.UNKNOWN);
  }

  /**
   * Lets go of dead peers and idle connections. A peer that is needed again gets a new handshake.
   */
  public void sweep() {
    for (BlockManagerId owner : List.copyOf(known.keySet())) {
      PeerEntry entry = known.computeIfPresent(owner, this::withoutBrokenLink);
      if (entry != null
          && entry.peer.isDone()
          && entry.peer.join().isObsolete(entry.progress.age())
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
