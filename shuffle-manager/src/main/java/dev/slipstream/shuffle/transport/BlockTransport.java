package dev.slipstream.shuffle.transport;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Brings the frames of the blocks that it was made for. It only carries bytes: the reader verifies
 * them, and after any {@link IOException} gives the rest of the blocks to another transport.
 */
public interface BlockTransport extends AutoCloseable {
  /**
   * Returns the frames of some whole blocks, or null when there are no more. The last stream has
   * been read to its end, and is the transport's to close.
   */
  @Nullable InputStream next() throws IOException;

  /** What counts the bytes that come this way. */
  Counter counter();

  /**
   * Whose blocks the last stream was to hold, where blocks do not come in the order of their list.
   */
  default @Nullable MapOutputId current() {
    return null;
  }

  /**
   * After a failure, gives up the owner that caused it. The other owners' blocks still come.
   *
   * @return that owner's blocks, or null if the failure is the end of this transport
   */
  default @Nullable List<Block> dropOwner() {
    return null;
  }

  /** Whether a block is one that it has found it cannot have, or whose owner it has dropped. */
  default boolean leaves(Block block) {
    return false;
  }

  /** Any thread may call this, at any time, and more than once. */
  @Override
  default void close() {}
}
