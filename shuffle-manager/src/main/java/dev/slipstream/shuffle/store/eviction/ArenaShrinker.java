package dev.slipstream.shuffle.store.eviction;

import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.arena.Arena;
import java.time.Duration;
import java.util.Optional;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives the arena's pages back to the kernel: as many as it takes when the host or container runs
 * short, and all when the arena has long been empty. Call it on the evictor's thread.
 */
public final class ArenaShrinker {
  private static final Logger LOG = LoggerFactory.getLogger(ArenaShrinker.class);

  /** Fresh pages are many times slower to touch, so a pause between two jobs keeps them. */
  private static final Duration LONG_EMPTY = Duration.ofMinutes(1);

  private final MapOutputStore store;
  private final ArenaEvictor evictor;
  private final ExecutorEventBuffer events;
  private final Supplier<Optional<String>> shortage;
  private final LongSupplier nanoClock;
  private long lastUsedNanos;

  public ArenaShrinker(
      MapOutputStore store,
      ArenaEvictor evictor,
      ExecutorEventBuffer events,
      Supplier<Optional<String>> shortage,
      LongSupplier nanoClock) {
    this.store = store;
    this.evictor = evictor;
    this.events = events;
    this.shortage = shortage;
    this.nanoClock = nanoClock;
    lastUsedNanos = nanoClock.getAsLong();
  }

  public void shrink() {
    Arena arena = store.arena();
    if (arena.usedBytes() > 0 || !arena.canShrink()) {
      lastUsedNanos = nanoClock.getAsLong();
    } else if (nanoClock.getAsLong() - lastUsedNanos >= LONG_EMPTY.toNanos()) {
      arena.shrink();
    }
    if (arena.canShrink()) {
      shortage.get().ifPresent(why -> relieve(arena, why));
    }
  }

  private void relieve(Arena arena, String why) {
    long before = arena.committedBytes();
    evictor.evictWhile(
        store.shuffleIds(),
        () -> {
          arena.shrink();
          return arena.canShrink() && shortage.get().isPresent();
        });
    arena.shrink();
    if (arena.committedBytes() < before) {
      LOG.warn("The arena gave {} MiB back: {}", (before - arena.committedBytes()) >> 20, why);
      events.fellBack(
          FallbackKinds.SMALL_ARENA, "it gave memory back, as the host or container ran short");
    }
  }
}
