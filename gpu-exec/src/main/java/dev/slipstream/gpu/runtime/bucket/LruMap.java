package dev.slipstream.gpu.runtime.bucket;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A map that keeps the entries used last. One thread at a time. */
public final class LruMap<K, V> {
  private final Map<K, V> entries = new LinkedHashMap<>(16, 0.75f, true);
  private final int capacity;
  private final Consumer<V> onDrop;

  public LruMap(int capacity, Consumer<V> onDrop) {
    this.capacity = capacity;
    this.onDrop = onDrop;
  }

  public @Nullable V get(K key) {
    return entries.get(key);
  }

  V computeIfAbsent(K key, Function<K, V> maker) {
    V value = entries.get(key);
    if (value == null) {
      value = maker.apply(key);
      put(key, value);
    }
    return value;
  }

  /** Adds a key that is not there. */
  public void put(K key, V value) {
    entries.put(key, value);
    if (entries.size() > capacity) {
      onDrop.accept(entries.remove(entries.keySet().iterator().next()));
    }
  }

  public void clear() {
    List<V> values = List.copyOf(entries.values());
    entries.clear();
    values.forEach(onDrop);
  }
}
