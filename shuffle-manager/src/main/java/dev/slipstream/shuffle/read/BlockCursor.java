package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.transport.ReadContext;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Walks through the records' bytes of all of a reader's blocks. As a stream it ends where the
 * current block does, unless the blocks are joined.
 */
final class BlockCursor extends InputStream {
  // What is at hand of one frame.
  byte[] bytes = new byte[0];
  int position;
  int limit;

  private final ReadContext task;
  private final Runnable whenDrained;

  /** Null once all is read: a task may open thousands of cursors, and holds each to its end. */
  private volatile @Nullable FallbackFrameReader frames;

  private boolean joinsBlocks;
  private long uncountedRecords;

  BlockCursor(ReadContext task, FallbackFrameReader frames, Runnable whenDrained) {
    this.task = task;
    this.frames = frames;
    this.whenDrained = whenDrained;
  }

  /** From now on, all blocks are read as one. */
  void joinBlocks() {
    joinsBlocks = true;
  }

  /** Moves to the next block, past whatever a deserializer left of this one. */
  boolean nextBlock() {
    while (hasBytes()) {
      position = limit;
    }
    return nextFrame();
  }

  /** If none are at hand, this may overwrite those that were. */
  boolean hasBytes() {
    return position < limit || refill();
  }

  private boolean refill() {
    FallbackFrameReader reader = frames;
    boolean more = true;
    while (more && position == limit) {
      more = reader != null && (joinsBlocks || !reader.endsBlock()) && nextFrame();
    }
    return more;
  }

  private boolean nextFrame() {
    FallbackFrameReader reader = frames;
    if (reader == null) {
      return false;
    }
    reportRecords();
    ByteBuffer records = reader.next();
    if (records == null) {
      frames = null;
      bytes = new byte[0];
      whenDrained.run();
      release();
      return false;
    }
    bytes = records.array();
    position = records.arrayOffset() + records.position();
    limit = position + records.remaining();
    return true;
  }

  @Override
  public int read() {
    return hasBytes() ? Byte.toUnsignedInt(bytes[position++]) : -1;
  }

  @Override
  public int read(byte[] into, int offset, int length) {
    if (length == 0 || !hasBytes()) {
      return length == 0 ? 0 : -1;
    }
    int count = Math.min(length, limit - position);
    System.arraycopy(bytes, position, into, offset, count);
    position += count;
    return count;
  }

  /** Zero only at the block's end. */
  @Override
  public int available() {
    return hasBytes() ? limit - position : 0;
  }

  void countRecord() {
    uncountedRecords++;
  }

  private void reportRecords() {
    task.metrics().incRecordsRead(uncountedRecords);
    uncountedRecords = 0;
  }

  /** For the end of the task, since a {@code LIMIT} stops reading early. Rows stay valid. */
  void release() {
    FallbackFrameReader reader = frames;
    if (reader != null) {
      reader.close();
    }
    reportRecords();
    task.context().taskMetrics().mergeShuffleReadMetrics();
  }
}
