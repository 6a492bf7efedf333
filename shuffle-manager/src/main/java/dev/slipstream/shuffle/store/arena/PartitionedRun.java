package dev.slipstream.shuffle.store.arena;

import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32C;
import org.apache.spark.unsafe.Platform;

/**
 * A stretch of a map output, grouped by partition. A block is its partition's slices of all the
 * output's runs, one after the other; a record may begin in one and end in the next.
 *
 * <pre>
 *  offset     +---------------------------------------------------------------------+
 *             | index: for each partition, its slice's start (4) and checksum (4);  |
 *             |        then the end of the last slice (4) and padding (4)           |
 *  dataOffset +---------------------------------------------------------------------+
 *             | the slices, back to back                                            |
 *             +---------------------------------------------------------------------+
 * </pre>
 *
 * Lines at every multiple of {@link ChecksummedPiece#MAX_BYTES} cut the slices into pieces, so that
 * a reader can verify a block of any size with a small buffer. The index has the checksum of each
 * slice's last piece, even an empty one; the manifest has those of the pieces that end at a line.
 */
public final class PartitionedRun {
  public static final int ENTRY_BYTES = 8;

  final long offset;
  final int firstPartition;
  final int partitionCount;
  final int dataBytes;
  final int[] lineChecksums;

  PartitionedRun(long offset, int firstPartition, int partitionCount, int dataBytes) {
    this.offset = offset;
    this.firstPartition = firstPartition;
    this.partitionCount = partitionCount;
    this.dataBytes = dataBytes;
    lineChecksums = new int[dataBytes / ChecksummedPiece.MAX_BYTES];
  }

  static long size(int partitionCount, int dataBytes) {
    return (partitionCount + 1L) * ENTRY_BYTES + dataBytes;
  }

  public int firstPartition() {
    return firstPartition;
  }

  public int lastPartition() {
    return firstPartition + partitionCount - 1;
  }

  public boolean covers(int partition) {
    return partition >= firstPartition && partition <= lastPartition();
  }

  public long entryOffset(int partition) {
    return offset + (long) (partition - firstPartition) * ENTRY_BYTES;
  }

  /** How much of the index describes the partitions from {@code first} to {@code last}. */
  public static int indexBytes(int first, int last) {
    return (last - first + 2) * ENTRY_BYTES;
  }

  long dataOffset() {
    return offset + size(partitionCount, 0);
  }

  /**
   * Adds the pieces of a partition's slice to {@code pieces}.
   *
   * @param entry where in {@code index} the copy of the partition's entry is
   */
  public void addPieces(
      MapOutputId id, int partition, ByteBuffer index, int entry, List<ChecksummedPiece> pieces)
      throws VerificationException {
    int start = index.getInt(entry);
    int lastChecksum = index.getInt(entry + Integer.BYTES);
    int end = index.getInt(entry + ENTRY_BYTES);
    // A damaged index must not pass a slice off as empty. No bytes have the CRC 0.
    if (start < 0
        || end < start
        || end > dataBytes
        || (start == end && lastChecksum != id.salt(partition, dataOffset() + start, 0))) {
      throw new VerificationException("the index of " + id + " is wrong at partition " + partition);
    }
    while (start < end) {
      int length = pieceEnd(start, end) - start;
      int stored =
          start + length == end ? lastChecksum : lineChecksums[start / ChecksummedPiece.MAX_BYTES];
      long place = dataOffset() + start;
      pieces.add(new ChecksummedPiece(place, length, stored ^ id.salt(partition, place, length)));
      start += length;
    }
  }

  /** Writes the index and the checksums, once the slices are in place. */
  void seal(MapOutputId id, int[] bytesByPartition, SharedMemory memory) {
    long entry = memory.address() + offset;
    ByteBuffer data = memory.view(dataOffset(), dataBytes);
    CRC32C crc = new CRC32C();
    int start = 0;
    for (int partition = firstPartition; partition <= lastPartition(); partition++) {
      Platform.putInt(null, entry, start);
      int end = start + bytesByPartition[partition];
      do {
        int pieceEnd = pieceEnd(start, end);
        crc.reset();
        crc.update(data.limit(pieceEnd).position(start));
        int checksum =
            (int) crc.getValue() ^ id.salt(partition, dataOffset() + start, pieceEnd - start);
        if (pieceEnd == end) {
          Platform.putInt(null, entry + Integer.BYTES, checksum);
        } else {
          lineChecksums[start / ChecksummedPiece.MAX_BYTES] = checksum;
        }
        start = pieceEnd;
      } while (start < end);
      entry += ENTRY_BYTES;
    }
    Platform.putInt(null, entry, start);
  }

  private static int pieceEnd(int start, int sliceEnd) {
    int toLine = ChecksummedPiece.MAX_BYTES - start % ChecksummedPiece.MAX_BYTES;
    return start + Math.min(sliceEnd - start, toLine);
  }
}
