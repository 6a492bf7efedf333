package dev.slipstream.shuffle.store.eviction;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.write.SlipstreamWriter;
import java.util.HashSet;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps room in the arena by moving idle shuffles to Spark's files, oldest first. Spark frees a
 * shuffle only when the driver collects its garbage, so dead output would fill any cap. Output that
 * is still to be read is never evicted.
 */
public final class ArenaEvictor {
  private static final Logger LOG = LoggerFactory.getLogger(ArenaEvictor.class);
  private static final double TARGET_FULLNESS = 0.5;

  private final SlipstreamWriter.Destination storage;
  private final UnaryOperator<int[]> idleAmong;

  /** Outputs that could not be written. They stay in memory, where they may still be of use. */
  private final Set<MapOutputId> stuck = new HashSet<>();

  public ArenaEvictor(SlipstreamWriter.Destination storage, UnaryOperator<int[]> idleAmong) {
    this.storage = storage;
    this.idleAmong = idleAmong;
  }

  /** For one thread at a time. */
  public void makeRoom() {
    MapOutputStore store = storage.store();
    if (store.fullness() <= TARGET_FULLNESS) {
      stuck.clear();
      return;
    }
    for (int shuffleId : idleAmong.apply(store.shuffleIds())) {
      for (MapOutputId id : store.outputsOf(shuffleId)) {
        if (Thread.currentThread().isInterrupted()) {
          return;
        }
        if (store.fullness() > TARGET_FULLNESS && !stuck.contains(id)) {
          evict(id);
        }
      }
    }
  }

  private void evict(MapOutputId id) {
    try {
      storage.counters().add(Counter.EVICTED, storage.store().evict(id, storage.files()));
    } catch (Exception e) {
      // Also Spark's checked exceptions, which Scala does not declare.
      stuck.add(id);
      LOG.warn("Cannot evict {}, so it stays in memory: {}", id, e.toString());
    }
  }
}
