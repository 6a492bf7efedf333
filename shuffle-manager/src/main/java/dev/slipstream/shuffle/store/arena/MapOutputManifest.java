package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;

/**
 * The list of a map output's runs, as it lies in the arena.
 *
 * <pre>
 *  checksum (4), then for each run:
 *    first partition (4) | partition count (4) | size (8) | the offsets of its extents (8 each)
 * </pre>
 *
 * The checksum is salted with the slot's contents, so it also exposes a slot read half-written.
 */
public final class MapOutputManifest {
  /** Enough for a map output of some hundred GiB. A longer one goes to files. */
  public static final int MAX_BYTES = 4 << 20;

  private static final int RUN_BYTES = 16;

  private MapOutputManifest() {}

  public static long size(List<PartitionedRun> runs) {
    return Integer.BYTES
        + runs.stream()
            .mapToLong(run -> RUN_BYTES + (long) run.extents().size() * Long.BYTES)
            .sum();
  }

  public static byte[] encode(DirectoryEntry slot, List<PartitionedRun> runs) {
    byte[] bytes = new byte[slot.manifestBytes()];
    ByteBuffer out = ArenaLayout.wrap(bytes).position(Integer.BYTES);
    for (PartitionedRun run : runs) {
      out.putInt(run.firstPartition()).putInt(run.partitionCount()).putLong(run.size());
      run.extents().forEach(out::putLong);
    }
    out.putInt(0, checksum(slot, bytes, 0));
    return bytes;
  }

  /** Parses the copy, at {@code start}, of the manifest that the slot points to. */
  public static List<PartitionedRun> decode(
      ArenaLayout layout, DirectoryEntry slot, byte[] copy, int start)
      throws VerificationException {
    ByteBuffer in = ArenaLayout.wrap(copy).limit(start + slot.manifestBytes()).position(start);
    if (in.remaining() < Integer.BYTES || in.getInt() != checksum(slot, copy, start)) {
      throw new VerificationException("the manifest of " + slot.id() + " fails its checksum");
    }
    List<PartitionedRun> runs = new ArrayList<>();
    try {
      while (in.hasRemaining()) {
        runs.add(decodeRun(layout, slot.id(), in));
      }
    } catch (BufferUnderflowException e) {
      throw new VerificationException("the manifest of " + slot.id() + " ends inside a run");
    }
    return runs;
  }

  private static PartitionedRun decodeRun(ArenaLayout layout, MapOutputId id, ByteBuffer in)
      throws VerificationException {
    int first = in.getInt();
    int count = in.getInt();
    long size = in.getLong();
    boolean valid = first >= 0 && count > 0 && count < Integer.MAX_VALUE - first && size > 0;
    List<Long> extents = new ArrayList<>();
    for (long left = size; valid && left > 0; left -= PartitionedRun.EXTENT_BYTES) {
      long offset = in.getLong();
      valid = layout.contains(offset, Math.min(left, PartitionedRun.EXTENT_BYTES));
      extents.add(offset);
    }
    if (!valid) {
      throw new VerificationException("a run of " + id + " lies outside the arena");
    }
    return new PartitionedRun(first, count, size, extents);
  }

  static int checksum(DirectoryEntry slot, byte[] bytes, int start) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, start + Integer.BYTES, slot.manifestBytes() - Integer.BYTES);
    return (int) crc.getValue()
        ^ slot.id().salt(slot.generation(), slot.manifestOffset(), slot.manifestBytes());
  }
}
