package dev.slipstream.shuffle.store.eviction;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves output from the arena to Spark's files, oldest first. Spark frees a shuffle only when the
 * driver collects its garbage, so idle ones go to keep room. Output that is still to be read goes
 * only when the host needs the pages back. For one thread at a time.
 */
public final class ArenaEvictor {
  private static final Logger LOG = LoggerFactory.getLogger(ArenaEvictor.class);
  private static final double TARGET_FULLNESS = 0.5;
  private static final Duration FIRST_PAUSE = Duration.ofMillis(500);
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(16);

  /** Fresh pages are many times slower to touch, so a pause between two jobs keeps them. */
  private static final Duration LONG_EMPTY = Duration.ofMinutes(1);

  private static final Duration AFTER_FAILURE = Duration.ofMinutes(5);

  private final MapOutputStore store;
  private final ShuffleFiles files;
  private final ExecutorCounters counters;
  private final UnaryOperator<int[]> idleAmong;
  private final LongSupplier nanoClock;

  /** Outputs that could not be written. They stay in memory, where they may still be of use. */
  private final Set<MapOutputId> stuck = new HashSet<>();

  private long failedNanos;
  private long lastUsedNanos;

  // The last question to the driver, and its answer.
  private int[] asked = {};
  private int[] idle = {};
  private long askedNanos;
  private long pauseNanos;

  public ArenaEvictor(
      MapOutputStore store,
      ShuffleFiles files,
      ExecutorCounters counters,
      UnaryOperator<int[]> idleAmong,
      LongSupplier nanoClock) {
    this.store = store;
    this.files = files;
    this.counters = counters;
    this.idleAmong = idleAmong;
    this.nanoClock = nanoClock;
    lastUsedNanos = nanoClock.getAsLong();
  }

  /** Asks the driver ever less often while neither the question nor the answer changes. */
  public void makeRoom() {
    if (store.fullness() <= TARGET_FULLNESS) {
      return;
    }
    int[] shuffleIds = store.shuffleIds();
    boolean sameQuestion = Arrays.equals(shuffleIds, asked);
    if (sameQuestion && nanoClock.getAsLong() - askedNanos < pauseNanos) {
      return;
    }
    int[] answer = idleAmong.apply(shuffleIds);
    pauseNanos =
        sameQuestion && Arrays.equals(answer, idle)
            ? Math.min(2 * pauseNanos, LONGEST_PAUSE.toNanos())
            : FIRST_PAUSE.toNanos();
    asked = shuffleIds;
    idle = answer;
    askedNanos = nanoClock.getAsLong();
    evictWhile(idle, () -> store.fullness() > TARGET_FULLNESS);
  }

  /**
   * Gives pages back to the kernel: as many as it takes while the host or container is short of
   * memory, and all when the arena has long been empty.
   */
  public void shrink(Supplier<Optional<String>> shortage) {
    Arena arena = store.arena();
    long before = arena.committedBytes();
    lastUsedNanos = arena.usedBytes() > 0 ? nanoClock.getAsLong() : lastUsedNanos;
    if (arena.canShrink() && nanoClock.getAsLong() - lastUsedNanos >= LONG_EMPTY.toNanos()) {
      arena.shrink();
    }
    Optional<String> why = arena.canShrink() ? shortage.get() : Optional.empty();
    if (why.isPresent()) {
      BooleanSupplier stillShort =
          () -> {
            arena.shrink();
            return arena.canShrink() && shortage.get().isPresent();
          };
      evictWhile(store.shuffleIds(), stillShort);
      arena.shrink();
    }
    if (why.isPresent() && arena.committedBytes() < before) {
      LOG.warn(
          "The arena gave {} MiB back: {}", (before - arena.committedBytes()) >> 20, why.get());
      counters.events().fellBack(FallbackKinds.SMALL_ARENA, "its host ran short of memory");
    }
  }

  private void evictWhile(int[] shuffleIds, BooleanSupplier needsRoom) {
    if (nanoClock.getAsLong() - failedNanos > AFTER_FAILURE.toNanos()) {
      stuck.clear();
    }
    for (int shuffleId : shuffleIds) {
      for (MapOutputId id : store.outputsOf(shuffleId)) {
        if (Thread.currentThread().isInterrupted() || !needsRoom.getAsBoolean()) {
          return;
        }
        if (!stuck.contains(id)) {
          evict(id);
        }
      }
    }
  }

  private void evict(MapOutputId id) {
    try {
      counters.add(Counter.EVICTED, store.evict(id, files));
    } catch (Exception e) {
      // Also Spark's checked exceptions, which Scala does not declare.
      stuck.add(id);
      failedNanos = nanoClock.getAsLong();
      LOG.warn("Cannot evict {}, so it stays in memory: {}", id, e.toString());
    }
  }
}
