package dev.slipstream.shuffle.store.eviction;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps room in the arena by moving idle shuffles to Spark's files, oldest first. Spark frees a
 * shuffle only when the driver collects its garbage, so dead output would fill any cap. Output that
 * is still to be read is evicted only for {@link ArenaShrinker}. For one thread at a time.
 */
public final class ArenaEvictor {
  private static final Logger LOG = LoggerFactory.getLogger(ArenaEvictor.class);
  private static final double TARGET_FULLNESS = 0.5;
  private static final Duration FIRST_PAUSE = Duration.ofMillis(500);
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(16);

  private final MapOutputStore store;
  private final ShuffleFileWriter files;
  private final ExecutorCounters counters;
  private final UnaryOperator<int[]> idleAmong;
  private final LongSupplier nanoClock;

  /** Outputs that could not be written. They stay in memory, where they may still be of use. */
  private final Set<MapOutputId> stuck = new HashSet<>();

  // The last question to the driver, and its answer.
  private int[] asked = {};
  private int[] idle = {};
  private long askedNanos;
  private long pauseNanos;

  public ArenaEvictor(
      MapOutputStore store,
      ShuffleFileWriter files,
      ExecutorCounters counters,
      UnaryOperator<int[]> idleAmong,
      LongSupplier nanoClock) {
    this.store = store;
    this.files = files;
    this.counters = counters;
    this.idleAmong = idleAmong;
    this.nanoClock = nanoClock;
  }

  /** Asks the driver ever less often while neither the question nor the answer changes. */
  public void makeRoom() {
    if (store.fullness() <= TARGET_FULLNESS) {
      stuck.clear();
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

  /** Evicts the outputs of these shuffles, one after the other, as long as the condition holds. */
  void evictWhile(int[] shuffleIds, BooleanSupplier needsRoom) {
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
      LOG.warn("Cannot evict {}, so it stays in memory: {}", id, e.toString());
    }
  }
}
