package dev.slipstream.shuffle.store;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.MapOutputManifest;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** The map outputs in an executor's arena, and the directory of them. Any thread may use it. */
public final class MapOutputStore implements AutoCloseable {
  private final Arena arena;

  /** By shuffle, oldest first, then by map. */
  private final NavigableMap<Integer, Map<Long, StoredMapOutput>> outputs = new TreeMap<>();

  private long lastGeneration;
  private boolean closed;

  /** Takes over the arena, and closes it in the end. */
  public MapOutputStore(Arena arena) {
    this.arena = arena;
  }

  public Arena arena() {
    return arena;
  }

  /**
   * Enters the runs in the directory and takes them over. If there is no room for that, or the
   * output is there already, it returns false and they are still the caller's.
   *
   * @param hasFiles whether the same output is in Spark's files already
   */
  public boolean publish(MapOutputRuns runs, boolean hasFiles) {
    byte[] manifest = MapOutputManifest.encode(runs.list());
    // An output with no runs takes a little room too, so that the arena is not empty.
    Arena.Extent extent =
        manifest.length > MapOutputManifest.MAX_BYTES ? null : runs.allocate(manifest.length + 1L);
    if (extent == null) {
      return false;
    }
    arena.memory().view(extent.offset(), manifest.length).put(manifest);
    return publish(runs, extent.offset(), manifest.length, hasFiles);
  }

  private synchronized boolean publish(
      MapOutputRuns runs, long manifestOffset, int manifestBytes, boolean hasFiles) {
    MapOutputId id = runs.id();
    if (closed || find(id) != null) {
      return false;
    }
    long address = arena.memory().address();
    long bucket = arena.layout().bucketOffset(id);
    for (long at = bucket; at < bucket + ArenaLayout.BUCKET_BYTES; at += DirectoryEntry.BYTES) {
      if (Platform.getLong(null, address + at) == DirectoryEntry.FREE) {
        DirectoryEntry slot =
            new DirectoryEntry(at, ++lastGeneration, id, manifestOffset, manifestBytes);
        slot.publish(address);
        outputs
            .computeIfAbsent(id.shuffleId(), shuffle -> new LinkedHashMap<>())
            .put(id.mapId(), new StoredMapOutput(runs, slot, hasFiles));
        return true;
      }
    }
    return false;
  }

  /** Returns a reference for the caller to close, or null if the output is not in memory. */
  public synchronized @Nullable StoredMapOutput acquire(MapOutputId id) {
    StoredMapOutput output = find(id);
    if (output != null) {
      output.retain();
    }
    return output;
  }

  private @Nullable StoredMapOutput find(MapOutputId id) {
    return outputs.getOrDefault(id.shuffleId(), Map.of()).get(id.mapId());
  }

  /** Moves an output to Spark's files, and returns the bytes that this wrote. */
  public long evict(MapOutputId id, ShuffleFiles files) throws IOException {
    try (StoredMapOutput output = acquire(id)) {
      if (output == null) {
        return 0;
      }
      long written = output.writeFiles(files);
      remove(id);
      return written;
    }
  }

  /** Drops a shuffle's outputs. When this returns, no more of its files will appear. */
  public void removeShuffle(int shuffleId) {
    for (MapOutputId id : outputsOf(shuffleId)) {
      try (StoredMapOutput output = acquire(id)) {
        if (output != null) {
          output.forbidFiles();
          remove(id);
        }
      }
    }
  }

  public synchronized void remove(MapOutputId id) {
    Map<Long, StoredMapOutput> shuffle = outputs.get(id.shuffleId());
    StoredMapOutput output = shuffle == null ? null : shuffle.remove(id.mapId());
    if (shuffle != null && output != null) {
      if (shuffle.isEmpty()) {
        outputs.remove(id.shuffleId());
      }
      output.slot().retire(arena.memory().address());
      output.close();
    }
  }

  /** The shuffles that have output here, oldest first. */
  public synchronized int[] shuffleIds() {
    return outputs.keySet().stream().mapToInt(Integer::intValue).toArray();
  }

  public synchronized List<MapOutputId> outputsOf(int shuffleId) {
    return outputs.getOrDefault(shuffleId, Map.of()).keySet().stream()
        .map(mapId -> new MapOutputId(shuffleId, mapId))
        .toList();
  }

  public synchronized List<MapOutputId> outputs() {
    return outputs.keySet().stream().map(this::outputsOf).flatMap(List::stream).toList();
  }

  /** How full the store is, from 0 to about 1. Buckets overflow once half the slots are taken. */
  public synchronized double fullness() {
    ArenaLayout layout = arena.layout();
    int count = outputs.values().stream().mapToInt(Map::size).sum();
    return Math.max(
        (double) arena.usedBytes() / layout.size(),
        2.0 * count / (layout.buckets() * ArenaLayout.SLOTS_PER_BUCKET));
  }

  @Override
  public synchronized void close() {
    closed = true;
    outputs().forEach(this::remove);
    arena.close();
  }
}
