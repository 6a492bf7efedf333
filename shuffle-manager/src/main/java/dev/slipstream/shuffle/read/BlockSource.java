package dev.slipstream.shuffle.read;

import java.io.IOException;
import java.util.List;

/**
 * Yields blocks' serialized records, a chunk at a time. A chunk lasts until the next is asked for.
 */
interface BlockSource extends AutoCloseable {
  /** Moves to the next block, once the last has been read to its end. */
  boolean nextBlock();

  /** Points the chunk at more of the block; false, and the chunk as it was, at the block's end. */
  boolean nextChunk(Chunk chunk) throws Abandoned;

  /** How much of the block follows the last chunk, or less if that cannot be known. */
  long bytesAfterChunk();

  /** Any thread may call this. */
  @Override
  void close();

  /** A source cannot go on, but its owner may still have the blocks. */
  final class Abandoned extends Exception {
    private static final long serialVersionUID = 1;

    /** From the current block on. */
    final transient List<Block> unread;

    /** How much of the current block has been handed out. */
    final long deliveredBytes;

    Abandoned(List<Block> unread, long deliveredBytes, IOException cause) {
      super(cause.getMessage(), cause);
      this.unread = unread;
      this.deliveredBytes = deliveredBytes;
    }
  }
}
