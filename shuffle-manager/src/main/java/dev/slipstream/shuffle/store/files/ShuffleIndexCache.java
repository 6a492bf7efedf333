package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.File;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.util.TransportConf;
import org.jspecify.annotations.Nullable;

/**
 * The indexes of the newest data files that this executor wrote. To open an index file costs more
 * than to read a small block. Any thread may use this.
 */
public final class ShuffleIndexCache {
  /** About what an entry takes beside its offsets. */
  private static final int ENTRY_BYTES = 400;

  /** Where each block of a data file starts, and the last one ends. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared, and never changed.
  record CachedIndex(File data, long[] offsets) {
    FileSegmentManagedBuffer segment(BlockRange blocks, TransportConf wire) {
      long start = offsets[blocks.start()];
      return new FileSegmentManagedBuffer(wire, data, start, offsets[blocks.end()] - start);
    }

    long heapBytes() {
      return ENTRY_BYTES + (long) offsets.length * Long.BYTES;
    }
  }

  private final long limitBytes;

  /** The oldest first. */
  private final Map<MapOutputId, CachedIndex> indexes = new LinkedHashMap<>();

  private long heldBytes;

  public ShuffleIndexCache(long limitBytes) {
    this.limitBytes = limitBytes;
  }

  void put(MapOutputId id, File data, long[] lengths) {
    long[] offsets = new long[lengths.length + 1];
    Arrays.setAll(offsets, each -> each == 0 ? 0 : offsets[each - 1] + lengths[each - 1]);
    CachedIndex index = new CachedIndex(data, offsets);
    synchronized (this) {
      remove(id);
      indexes.put(id, index);
      heldBytes += index.heapBytes();
      while (heldBytes > limitBytes) {
        remove(indexes.keySet().iterator().next());
      }
    }
  }

  synchronized @Nullable CachedIndex get(MapOutputId id) {
    return indexes.get(id);
  }

  public synchronized void forget(int shuffleId) {
    indexes.keySet().stream()
        .filter(id -> id.shuffleId() == shuffleId)
        .toList()
        .forEach(this::remove);
  }

  private void remove(MapOutputId id) {
    CachedIndex index = indexes.remove(id);
    heldBytes -= index == null ? 0 : index.heapBytes();
  }
}
