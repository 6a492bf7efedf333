package dev.slipstream.shuffle.format;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Which part of which block a frame holds. A block is a sequence of frames, the same in the arena,
 * in files and on the wire. As each frame says this much, blocks can be joined, and anything can
 * carry them unread. Numbers are little-endian.
 *
 * <pre>
 *   0 checksum (4)   CRC32C of the rest of the frame, salted with the application and the shuffle
 *   4 stored bytes (4) | 8 record bytes (4) | 12 flags (1): last, compressed
 *  13 map id (8) | 21 map index (4) | 25 partition (4) | 29 sequence (4)
 *  33 the records, perhaps compressed; with IO encryption, an IV (16) and then those encrypted
 * </pre>
 *
 * A record may begin in one frame and end in the next, and a block's last frame may be empty.
 *
 * @param mapId names one attempt, and {@code mapIndex} the task that all attempts share
 * @param sequence counts from 0 in each block
 */
public record FrameHeader(long mapId, int mapIndex, int partition, int sequence, boolean last) {
  public static final int BYTES = 33;

  static final int CHECKSUM = 0;
  static final int STORED_BYTES = 4;
  static final int RECORD_BYTES = 8;
  private static final int FLAGS = 12;
  private static final int MAP_ID = 13;
  private static final int MAP_INDEX = 21;
  private static final int PARTITION = 25;
  private static final int SEQUENCE = 29;

  private static final int LAST = 1;
  private static final int COMPRESSED = 2;

  static ByteBuffer fields(byte[] frame) {
    return ByteBuffer.wrap(frame).order(ByteOrder.LITTLE_ENDIAN);
  }

  static FrameHeader read(ByteBuffer frame) {
    return new FrameHeader(
        frame.getLong(MAP_ID),
        frame.getInt(MAP_INDEX),
        frame.getInt(PARTITION),
        frame.getInt(SEQUENCE),
        (frame.get(FLAGS) & LAST) != 0);
  }

  static boolean isCompressed(ByteBuffer frame) {
    return (frame.get(FLAGS) & COMPRESSED) != 0;
  }

  /** Writes all but the checksum. */
  void write(ByteBuffer frame, int storedBytes, int recordBytes, boolean compressed) {
    frame.putInt(STORED_BYTES, storedBytes).putInt(RECORD_BYTES, recordBytes);
    frame.put(FLAGS, (byte) ((last ? LAST : 0) | (compressed ? COMPRESSED : 0)));
    frame.putLong(MAP_ID, mapId).putInt(MAP_INDEX, mapIndex);
    frame.putInt(PARTITION, partition).putInt(SEQUENCE, sequence);
  }

  /** Whether this frame may come right after {@code before}, or first if that is null. */
  public boolean follows(@Nullable FrameHeader before) {
    if (before == null || before.last) {
      return sequence == 0;
    }
    return mapId == before.mapId
        && partition == before.partition
        && sequence == before.sequence + 1;
  }

  @Override
  public String toString() {
    return "frame " + sequence + " of map " + mapId + ", partition " + partition;
  }
}
