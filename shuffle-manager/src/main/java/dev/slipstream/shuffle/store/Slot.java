package dev.slipstream.shuffle.store;

import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * An entry of the directory, which leads from a map output's name to its manifest.
 *
 * <pre>
 *  0 generation (8) | 8 map id (8) | 16 manifest offset (8) | 24 shuffle id (4) | 28 manifest bytes (4)
 * </pre>
 *
 * The generation is written last, never repeats, and is cleared before any of the output's pages is
 * reused. Whoever finds it unchanged after a read has read the output's own bytes.
 *
 * @param offset where the slot itself, and so its generation, is
 */
public record Slot(
    long offset, long generation, OutputId id, long manifestOffset, int manifestBytes) {
  static final int BYTES = 32;
  static final long FREE = 0;

  /** Looks for an output in the copy, at {@code start}, of the bucket that it belongs in. */
  public static @Nullable Slot find(ArenaLayout layout, OutputId id, ByteBuffer copy, int start) {
    for (int within = 0; within < ArenaLayout.BUCKET_BYTES; within += BYTES) {
      int at = start + within;
      if (copy.getLong(at) != FREE
          && copy.getLong(at + 8) == id.mapId()
          && copy.getInt(at + 24) == id.shuffleId()) {
        long manifestOffset = copy.getLong(at + 16);
        int manifestBytes = copy.getInt(at + 28);
        if (manifestBytes <= Manifest.MAX_BYTES && layout.contains(manifestOffset, manifestBytes)) {
          return new Slot(
              layout.bucketOffset(id) + within,
              copy.getLong(at),
              id,
              manifestOffset,
              manifestBytes);
        }
      }
    }
    return null;
  }

  void publish(long arenaAddress) {
    long address = arenaAddress + offset;
    Platform.putLong(null, address + 8, id.mapId());
    Platform.putLong(null, address + 16, manifestOffset);
    Platform.putInt(null, address + 24, id.shuffleId());
    Platform.putInt(null, address + 28, manifestBytes);
    VarHandle.fullFence();
    Platform.putLong(null, address, generation);
  }

  void retire(long arenaAddress) {
    Platform.putLong(null, arenaAddress + offset, FREE);
    VarHandle.fullFence();
  }
}
