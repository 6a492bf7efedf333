package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.VerificationException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.CRC32C;

/**
 * The list of a map output's runs, as it lies in the arena.
 *
 * <pre>
 *  checksum (4), then for each run:
 *    offset (8) | first partition (4) | partition count (4) | data bytes (4) | line checksums (4 each)
 * </pre>
 *
 * The checksum is salted with the slot's contents, so it also exposes a slot read half-written.
 */
public final class MapOutputManifest {
  /** Enough for a map output of some hundred GiB. A longer one goes to files. */
  public static final int MAX_BYTES = 4 << 20;

  private static final int RUN_BYTES = 20;

  private MapOutputManifest() {}

  public static long size(List<PartitionedRun> runs) {
    return Integer.BYTES
        + runs.stream()
            .mapToLong(run -> RUN_BYTES + (long) run.lineChecksums.length * Integer.BYTES)
            .sum();
  }

  public static byte[] encode(DirectoryEntry slot, List<PartitionedRun> runs) {
    byte[] bytes = new byte[slot.manifestBytes()];
    ByteBuffer out = ArenaLayout.wrap(bytes).position(Integer.BYTES);
    for (PartitionedRun run : runs) {
      out.putLong(run.offset)
          .putInt(run.firstPartition)
          .putInt(run.partitionCount)
          .putInt(run.dataBytes);
      for (int checksum : run.lineChecksums) {
        out.putInt(checksum);
      }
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
        long offset = in.getLong();
        int first = in.getInt();
        int count = in.getInt();
        int dataBytes = in.getInt();
        if (first < 0
            || count < 1
            || count > Integer.MAX_VALUE - first
            || dataBytes < 0
            || !layout.contains(offset, PartitionedRun.size(count, dataBytes))) {
          throw new VerificationException("a run of " + slot.id() + " lies outside the arena");
        }
        PartitionedRun run = new PartitionedRun(offset, first, count, dataBytes);
        Arrays.setAll(run.lineChecksums, line -> in.getInt());
        runs.add(run);
      }
    } catch (BufferUnderflowException e) {
      throw new VerificationException("the manifest of " + slot.id() + " ends inside a run");
    }
    return runs;
  }

  static int checksum(DirectoryEntry slot, byte[] bytes, int start) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, start + Integer.BYTES, slot.manifestBytes() - Integer.BYTES);
    return (int) crc.getValue()
        ^ slot.id().salt(slot.generation(), slot.manifestOffset(), slot.manifestBytes());
  }
}
