package dev.slipstream.gpu.runtime;

import dev.slipstream.gpu.runtime.bucket.InterruptibleLocks;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Values that tasks share. Each is loaded once, is never closed while it is leased, and is closed
 * when too many others have been used since. Any thread may use it.
 */
final class SharedCache<K, V> implements AutoCloseable {
  /** One task's hold on a value. */
  final class Lease implements AutoCloseable {
    private final Entry entry;
    private final V value;
    private final AtomicBoolean closed = new AtomicBoolean();

    private Lease(Entry entry, V value) {
      this.entry = entry;
      this.value = value;
    }

    V value() {
      return value;
    }

    void requireOpen() {
      if (closed.get()) {
        throw new IllegalStateException("this engine is closed");
      }
    }

    @Override
    public void close() {
      if (!closed.getAndSet(true)) {
        release(entry);
      }
    }
  }

  private final class Entry {
    private final K key;
    private final ReentrantLock loading = new ReentrantLock();
    private volatile @Nullable V value;
    private int users;

    Entry(K key) {
      this.key = key;
    }

    V load(Supplier<V> loader) {
      InterruptibleLocks.acquire(loading);
      try {
        V loaded = value;
        if (loaded == null) {
          loaded = loader.get();
          value = loaded;
        }
        return loaded;
      } finally {
        loading.unlock();
      }
    }
  }

  private final int maxUnused;
  private final Consumer<V> closer;

  /** In the order of release, the oldest first. */
  private final Map<K, Entry> entries = new LinkedHashMap<>();

  private boolean closed;

  SharedCache(int maxUnused, Consumer<V> closer) {
    this.maxUnused = maxUnused;
    this.closer = closer;
  }

  /** A slow load delays only those who want the same key. A failed one is not remembered. */
  Lease lease(K key, Supplier<V> loader) {
    Entry entry = use(key);
    try {
      return new Lease(entry, entry.load(loader));
    } catch (RuntimeException | Error e) {
      release(entry);
      throw e;
    }
  }

  /** Closes the value that has gone unused longest. False if all are in use. */
  boolean evictUnused() {
    Optional<Entry> oldest;
    synchronized (this) {
      oldest = entries.values().stream().filter(entry -> entry.users == 0).findFirst();
      oldest.ifPresent(entry -> entries.remove(entry.key));
    }
    oldest.ifPresent(entry -> closer.accept(Objects.requireNonNull(entry.value)));
    return oldest.isPresent();
  }

  /** Closes what is unused now, and each of the others when its last lease ends. */
  @Override
  public void close() {
    List<V> surplus;
    synchronized (this) {
      closed = true;
      surplus = removeSurplus();
    }
    surplus.forEach(closer);
  }

  private synchronized Entry use(K key) {
    if (closed) {
      throw new IllegalStateException("the executor's engines are closed");
    }
    Entry entry = entries.computeIfAbsent(key, Entry::new);
    entry.users++;
    return entry;
  }

  private void release(Entry entry) {
    List<V> surplus;
    synchronized (this) {
      entry.users--;
      entries.remove(entry.key);
      if (entry.users > 0 || entry.value != null) {
        entries.put(entry.key, entry);
      }
      surplus = removeSurplus();
    }
    surplus.forEach(closer);
  }

  private List<V> removeSurplus() {
    List<Entry> unused = entries.values().stream().filter(entry -> entry.users == 0).toList();
    List<V> surplus = new ArrayList<>();
    for (Entry entry : unused.subList(0, Math.max(0, unused.size() - (closed ? 0 : maxUnused)))) {
      entries.remove(entry.key);
      surplus.add(Objects.requireNonNull(entry.value));
    }
    return surplus;
  }
}
