package dev.slipstream.shuffle.format;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.jspecify.annotations.Nullable;

/**
 * Lets a shuffle's tasks share one Kryo serializer, and so its pool. Each task gets its own copy
 * from the driver, and building a Kryo for it takes longer than writing a small map's records. Any
 * thread may use this.
 */
public final class KryoSerializerCache {
  /** A pooled Kryo keeps the class loader of the task that built it. */
  private record Shared(Serializer serializer, @Nullable ClassLoader loader) {}

  /** Spark may keep thousands of shuffles that no task will use again. */
  private static final int MAX_SHUFFLES = 16;

  /** The least recently used first. */
  private final Map<Integer, Shared> byShuffle = new LinkedHashMap<>(MAX_SHUFFLES, 0.75f, true);

  public synchronized ShuffleSerializer forTask(ShuffleDependency<?, ?, ?> dependency) {
    Serializer own = dependency.serializer();
    // Any other, a subclass included, may hold what belongs to one task.
    if (own.getClass() != KryoSerializer.class) {
      return ShuffleSerializer.of(own);
    }
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    Shared shared = byShuffle.get(dependency.shuffleId());
    if (shared == null || !Objects.equals(shared.loader, loader)) {
      shared = new Shared(own, loader);
      byShuffle.put(dependency.shuffleId(), shared);
    }
    if (byShuffle.size() > MAX_SHUFFLES) {
      forget(byShuffle.keySet().iterator().next());
    }
    return ShuffleSerializer.of(shared.serializer);
  }

  public synchronized void forget(int shuffleId) {
    byShuffle.remove(shuffleId);
  }
}
