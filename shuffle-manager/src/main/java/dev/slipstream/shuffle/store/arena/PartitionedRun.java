package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.VerificationException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Some of a map output's frames, grouped by partition. A block is its partition's slices of all the
 * output's runs, one after the other.
 *
 * <pre>
 *  position 0   +------------------------------------------------------------------+
 *               | index: where each partition's slice starts, and the last one     |
 *               |        ends (8 each)                                             |
 *               +------------------------------------------------------------------+
 *               | the slices, back to back                                         |
 *  size         +------------------------------------------------------------------+
 * </pre>
 *
 * These bytes lie in extents of {@link #EXTENT_BYTES}, wherever the arena had room. The index has
 * no checksum: whatever else it might lead to, the frames themselves show to be wrong.
 *
 * @param extents the offset of each in the arena
 */
public record PartitionedRun(
    int firstPartition, int partitionCount, long size, List<Long> extents) {
  public static final int ENTRY_BYTES = Long.BYTES;
  static final int EXTENT_BYTES = 1 << 20;

  static long indexBytes(int partitionCount) {
    return (partitionCount + 1L) * ENTRY_BYTES;
  }

  public int lastPartition() {
    return firstPartition + partitionCount - 1;
  }

  public boolean covers(int partition) {
    return partition >= firstPartition && partition <= lastPartition();
  }

  /** Where the index has the entries of these partitions, and the one that follows them. */
  public List<Arena.Extent> index(int first, int last) throws VerificationException {
    return locate(indexBytes(first - firstPartition - 1), indexBytes(last - firstPartition + 1));
  }

  /** Where a partition's slice is, given a copy of the index that has its entry at {@code at}. */
  public List<Arena.Extent> slice(ByteBuffer index, int at) throws VerificationException {
    return locate(index.getLong(at), index.getLong(at + ENTRY_BYTES));
  }

  List<Arena.Extent> locate(long start, long end) throws VerificationException {
    if (start < 0 || end < start || end > size) {
      throw new VerificationException("an index leads outside its run");
    }
    List<Arena.Extent> pieces = new ArrayList<>();
    for (long position = start; position < end; ) {
      long length = Math.min(end - position, EXTENT_BYTES - position % EXTENT_BYTES);
      pieces.add(new Arena.Extent(offsetOf(position), length));
      position += length;
    }
    return pieces;
  }

  /** Where a byte is in the arena. No entry of the index crosses the end of an extent. */
  long offsetOf(long position) {
    return extents.get((int) (position / EXTENT_BYTES)) + position % EXTENT_BYTES;
  }
}
