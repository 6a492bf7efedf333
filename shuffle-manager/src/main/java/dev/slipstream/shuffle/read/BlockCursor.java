package dev.slipstream.shuffle.read;

import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Walks through all of a reader's blocks, and changes to another source in mid-block if it must. As
 * a stream it ends where the current block does.
 */
final class BlockCursor extends InputStream {
  final Chunk chunk = new Chunk();

  private final ShuffleReadContext task;
  private final Function<BlockSource.Abandoned, List<BlockSource>> reroute;
  private final Runnable whenDrained;
  private final Deque<BlockSource> later;
  private volatile @Nullable BlockSource source;
  private volatile boolean released;
  private boolean drained;
  private long uncountedRecords;

  BlockCursor(
      ShuffleReadContext task,
      List<BlockSource> sources,
      Function<BlockSource.Abandoned, List<BlockSource>> reroute,
      Runnable whenDrained) {
    this.whenDrained = whenDrained;
    this.task = task;
    this.reroute = reroute;
    later = new ArrayDeque<>(sources);
  }

  /** Moves to the next block, past whatever a deserializer left of this one. */
  boolean nextBlock() {
    while (refill()) {
      chunk.position = chunk.limit;
    }
    chunk.position = chunk.limit;
    while (!drained) {
      BlockSource current = source;
      if (current != null && current.nextBlock()) {
        return true;
      }
      source = later.poll();
      if (source == null) {
        drained = true;
        // The task's listener holds this cursor to the end, and a task may open thousands.
        chunk.set(new byte[0], 0, 0);
        whenDrained.run();
        reportMetrics();
      }
    }
    return false;
  }

  /** Whether the chunk has bytes, once refilled from this block or a later one if need be. */
  boolean hasBytesInAnyBlock() {
    return chunk.remaining() > 0 || refillFromAnyBlock();
  }

  private boolean refillFromAnyBlock() {
    while (!refill()) {
      if (!nextBlock()) {
        return false;
      }
    }
    return true;
  }

  /** Replaces the chunk, and may overwrite its bytes; false at the end of the block. */
  boolean refill() {
    if (released && !drained) {
      throw new IllegalStateException("the shuffle is read after its task has ended");
    }
    reportRecords();
    BlockSource current = source;
    try {
      return current != null && current.nextChunk(chunk);
    } catch (BlockSource.Abandoned failure) {
      Objects.requireNonNull(current).close();
      List<BlockSource> others = reroute.apply(failure);
      for (int index = others.size() - 1; index > 0; index--) {
        later.addFirst(others.get(index));
      }
      BlockSource resumed = others.get(0);
      source = resumed;
      if (!resumed.nextBlock()) {
        throw new IllegalStateException("no source has " + failure.unread.get(0).id(), failure);
      }
      return refill();
    }
  }

  @Override
  public int read() {
    return chunk.remaining() > 0 || refill()
        ? Byte.toUnsignedInt(chunk.bytes[chunk.position++])
        : -1;
  }

  @Override
  public int read(byte[] into, int offset, int length) {
    if (length > 0 && chunk.remaining() == 0 && !refill()) {
      return -1;
    }
    int count = Math.min(length, chunk.remaining());
    System.arraycopy(chunk.bytes, chunk.position, into, offset, count);
    chunk.position += count;
    return count;
  }

  /** Zero only at the block's end, and all that is left of it unless a codec hides that. */
  @Override
  public int available() {
    return chunk.remaining() > 0 || refill()
        ? (int)
            Math.min(
                Integer.MAX_VALUE,
                chunk.remaining() + Objects.requireNonNull(source).bytesAfterChunk())
        : 0;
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
    released = true;
    BlockSource current = source;
    if (current != null) {
      current.close();
    }
    reportMetrics();
  }
}
