package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.MapOutputId;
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
public record DirectoryEntry(
    long offset, long generation, MapOutputId id, long manifestOffset, int manifestBytes) {
  public static final int BYTES = 32;
  public static final long FREE = 0;

  private static final int GENERATION = 0;
  private static final int MAP_ID = 8;
  private static final int MANIFEST_OFFSET = 16;
  private static final int SHUFFLE_ID = 24;
  private static final int MANIFEST_BYTES = 28;

  /** Looks for an output in the copy, at {@code start}, of the bucket that it belongs in. */
  public static @Nullable DirectoryEntry find(
      ArenaLayout layout, MapOutputId id, ByteBuffer copy, int start) {
    for (int within = 0; within < ArenaLayout.BUCKET_BYTES; within += BYTES) {
      int at = start + within;
      long generation = copy.getLong(at + GENERATION);
      if (generation != FREE
          && copy.getLong(at + MAP_ID) == id.mapId()
          && copy.getInt(at + SHUFFLE_ID) == id.shuffleId()) {
        long manifestOffset = copy.getLong(at + MANIFEST_OFFSET);
        int manifestBytes = copy.getInt(at + MANIFEST_BYTES);
        if (manifestBytes <= MapOutputManifest.MAX_BYTES
            && layout.contains(manifestOffset, manifestBytes)) {
          long offset = layout.bucketOffset(id) + within;
          return new DirectoryEntry(offset, generation, id, manifestOffset, manifestBytes);
        }
      }
    }
    return null;
  }

  public void publish(long arenaAddress) {
    long address = arenaAddress + offset;
    Platform.putLong(null, address + MAP_ID, id.mapId());
    Platform.putLong(null, address + MANIFEST_OFFSET, manifestOffset);
    Platform.putInt(null, address + SHUFFLE_ID, id.shuffleId());
    Platform.putInt(null, address + MANIFEST_BYTES, manifestBytes);
    VarHandle.fullFence();
    Platform.putLong(null, address + GENERATION, generation);
  }

  public void retire(long arenaAddress) {
    Platform.putLong(null, arenaAddress + offset + GENERATION, FREE);
    VarHandle.fullFence();
  }
}
