package dev.slipstream.shuffle.store.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.OptionalLong;

/**
 * Where things are in an arena. All follows from its size, so that is all a peer must be told.
 * Numbers in the arena are little-endian, and places are offsets from its start.
 *
 * <pre>
 *  0          +--------------------------------------------------------------+
 *             | token, 16 bytes                                              |
 *  1024       +--------------------------------------------------------------+
 *             | for each segment, the owner's descriptor of its memfd (4)    |
 *  4096       +--------------------------------------------------------------+
 *             | segment table, 256 times: RDMA key (8), its complement (8)   |
 *  8192       +--------------------------------------------------------------+
 *             | directory: buckets of 8 entries; see DirectoryEntry          |
 *  dataOffset +--------------------------------------------------------------+
 *             | runs and manifests, wherever there was room                  |
 *  size       +--------------------------------------------------------------+
 * </pre>
 *
 * A segment is the unit in which pages are committed, registered and given back. Extents may cross
 * segments.
 */
public record ArenaLayout(long size) {
  /** Changes whenever anything that a peer reads does. */
  public static final int VERSION = 3;

  public static final long MIN_SIZE = 4L << 20;
  public static final long MAX_SIZE = 1L << 40;
  public static final int TOKEN_OFFSET = 0;
  public static final int TOKEN_BYTES = 16;
  static final int MAX_SEGMENTS = 256;
  public static final int KEY_TABLE_OFFSET = 4096;
  static final int KEY_ENTRY_BYTES = 16;
  public static final int KEY_TABLE_BYTES = MAX_SEGMENTS * KEY_ENTRY_BYTES;
  public static final int SLOTS_PER_BUCKET = 8;
  public static final int BUCKET_BYTES = SLOTS_PER_BUCKET * DirectoryEntry.BYTES;
  private static final int DESCRIPTOR_TABLE_OFFSET = 1024;
  private static final int DIRECTORY_OFFSET = 8192;

  public ArenaLayout {
    if (size < MIN_SIZE || size > MAX_SIZE) {
      throw new IllegalArgumentException("an arena cannot have " + size + " bytes");
    }
  }

  public long segmentBytes() {
    return Math.max(MIN_SIZE, Long.highestOneBit((size - 1) / MAX_SEGMENTS) << 1);
  }

  /** The last one may be short. */
  public long lengthOfSegment(int segment) {
    return Math.min(segmentBytes(), size - segment * segmentBytes());
  }

  public static int descriptorOffset(int segment) {
    return DESCRIPTOR_TABLE_OFFSET + segment * Integer.BYTES;
  }

  public int segmentOf(long offset) {
    return (int) (offset / segmentBytes());
  }

  /** A slot for each 16 KiB of the arena, and at most 256 Ki of them. */
  public int buckets() {
    return (int) Math.min(size / (SLOTS_PER_BUCKET * 16 * 1024), 32 * 1024);
  }

  public long bucketOffset(MapOutputId id) {
    return DIRECTORY_OFFSET + (long) Math.floorMod(id.hash(), buckets()) * BUCKET_BYTES;
  }

  public long dataOffset() {
    return DIRECTORY_OFFSET + (long) buckets() * BUCKET_BYTES;
  }

  public boolean contains(long offset, long length) {
    return offset >= 0 && length >= 0 && offset <= size - length;
  }

  /** The key in an entry of the segment table; none if it is unset or was read half-written. */
  public static OptionalLong segmentKey(ByteBuffer table, int segment) {
    long key = table.getLong(segment * KEY_ENTRY_BYTES);
    boolean whole = table.getLong(segment * KEY_ENTRY_BYTES + Long.BYTES) == ~key;
    return whole ? OptionalLong.of(key) : OptionalLong.empty();
  }

  /** Bytes copied from an arena, ready to be parsed. */
  public static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
