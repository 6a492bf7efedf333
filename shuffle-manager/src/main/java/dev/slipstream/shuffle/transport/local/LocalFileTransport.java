package dev.slipstream.shuffle.transport.local;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/** Reads blocks of one owner from its shuffle files on this host. */
public final class LocalFileTransport implements BlockTransport {
  private static final int BUFFER_BYTES = 8 * 1024;

  private final ShuffleFiles files;
  private final List<String> dirs;
  private final Iterator<List<Block>> unread;
  private volatile @Nullable InputStream current;

  public LocalFileTransport(ShuffleFiles files, List<String> dirs, List<Block> blocks) {
    this.files = files;
    this.dirs = dirs;
    unread = Block.byOutput(blocks).iterator();
  }

  @Override
  public @Nullable InputStream next() throws IOException {
    close();
    if (!unread.hasNext()) {
      return null;
    }
    ManagedBuffer segment = files.locate(Block.rangeOf(unread.next()), dirs);
    // Small frames take one system call together, and large ones pass the buffer by.
    current =
        new BufferedInputStream(
            segment.createInputStream(), (int) Math.min(segment.size() + 1, BUFFER_BYTES));
    return current;
  }

  @Override
  public Counter counter() {
    return Counter.READ_FILES;
  }

  @Override
  public void close() {
    JavaUtils.closeQuietly(current);
  }
}
