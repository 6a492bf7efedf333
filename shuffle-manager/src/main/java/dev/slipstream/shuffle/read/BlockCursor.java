package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.transport.ReadContext;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Walks through the records' bytes of all of a reader's blocks. As a stream it ends where the
 * current block does.
 */
final class BlockCursor extends InputStream {
  final Chunk chunk = new Chunk();

  private final ReadContext task;
  private final Runnable whenDrained;

  /**
   * Null once all is read. The task's listener holds this cursor to the end, and a task may open
   * thousands.
   */
  private volatile @Nullable FallbackFrameReader frames;

  private long uncountedRecords;

  BlockCursor(ReadContext task, FallbackFrameReader frames, Runnable whenDrained) {
    this.task = task;
    this.frames = frames;
    this.whenDrained = whenDrained;
  }

  /** Moves to the next block, past whatever a deserializer left of this one. */
  boolean nextBlock() {
    while (refill()) {
      chunk.position = chunk.limit;
    }
    return nextFrame();
  }

  /** Whether the chunk has bytes, once refilled from this block or a later one if need be. */
  boolean hasBytesInAnyBlock() {
    return chunk.remaining() > 0 || refillFromAnyBlock();
  }

  private boolean refillFromAnyBlock() {
    while (nextFrame()) {
      if (chunk.remaining() > 0) {
        return true;
      }
    }
    return false;
  }

  /** Whether the chunk has bytes, once refilled from this block if need be. */
  private boolean refill() {
    FallbackFrameReader reader = frames;
    while (chunk.remaining() == 0 && reader != null && !reader.endsBlock()) {
      nextFrame();
    }
    return chunk.remaining() > 0;
  }

  /** Replaces the chunk, and may overwrite its bytes. */
  private boolean nextFrame() {
    FallbackFrameReader reader = frames;
    if (reader == null) {
      return false;
    }
    reportRecords();
    ByteBuffer records = reader.next();
    if (records == null) {
      frames = null;
      chunk.set(new byte[0], 0, 0);
      whenDrained.run();
      reportMetrics();
      return false;
    }
    chunk.set(records.array(), records.position(), records.remaining());
    return true;
  }

  @Override
  public int read() {
    return refill() ? Byte.toUnsignedInt(chunk.bytes[chunk.position++]) : -1;
  }

  @Override
  public int read(byte[] into, int offset, int length) {
    if (length > 0 && !refill()) {
      return -1;
    }
    int count = Math.min(length, chunk.remaining());
    System.arraycopy(chunk.bytes, chunk.position, into, offset, count);
    chunk.position += count;
    return count;
  }

  /** Zero only at the block's end. */
  @Override
  public int available() {
    return refill() ? chunk.remaining() : 0;
  }

  void countRecord() {
    uncountedRecords++;
  }

  private void reportRecords() {
    if (uncountedRecords > 0) {
      task.metrics().incRecordsRead(uncountedRecords);
      uncountedRecords = 0;
    }
  }

  private void reportMetrics() {
    reportRecords();
    task.context().taskMetrics().mergeShuffleReadMetrics();
  }

  /** For the end of the task, since a {@code LIMIT} stops reading early. Rows stay valid. */
  void release() {
    FallbackFrameReader reader = frames;
    if (reader != null) {
      reader.close();
    }
    reportMetrics();
  }
}
