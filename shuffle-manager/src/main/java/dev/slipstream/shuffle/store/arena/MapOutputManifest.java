package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.VerificationException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * The list of a map output's runs, as it lies in the arena.
 *
 * <pre>
 *  for each run: first partition (4) | partition count (4) | size (8) | extents' offsets (8 each)
 * </pre>
 *
 * It has no checksum: whatever else it might lead to, the frames themselves show to be wrong.
 */
public final class MapOutputManifest {
  /** Enough for a map output of 32 GiB, or of 10,000 runs. A longer one goes to files. */
  public static final int MAX_BYTES = 256 << 10;

  private static final int RUN_BYTES = 16;

  private MapOutputManifest() {}

  public static byte[] encode(List<PartitionedRun> runs) {
    int size = runs.stream().mapToInt(run -> RUN_BYTES + run.extents().size() * Long.BYTES).sum();
    ByteBuffer out = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
    for (PartitionedRun run : runs) {
      out.putInt(run.firstPartition()).putInt(run.partitionCount()).putLong(run.size());
      run.extents().forEach(out::putLong);
    }
    return out.array();
  }

  /** Parses all that remains of a little-endian copy. */
  public static List<PartitionedRun> decode(ArenaLayout layout, ByteBuffer in)
      throws VerificationException {
    List<PartitionedRun> runs = new ArrayList<>();
    try {
      while (in.hasRemaining()) {
        runs.add(decodeRun(layout, in));
      }
    } catch (BufferUnderflowException e) {
      throw new VerificationException("a manifest ends inside a run");
    }
    return runs;
  }

  private static PartitionedRun decodeRun(ArenaLayout layout, ByteBuffer in)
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
      throw new VerificationException("a manifest leads outside the arena");
    }
    return new PartitionedRun(first, count, size, extents);
  }
}
