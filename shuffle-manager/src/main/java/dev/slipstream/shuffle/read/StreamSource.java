package dev.slipstream.shuffle.read;

import java.io.IOException;
import java.io.InputStream;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/** Cuts streams into chunks. */
final class StreamSource implements BlockSource {
  private static final int CHUNK_BYTES = 64 * 1024;

  private final SparkBlockStreams streams;
  private long bytesToSkip;
  private byte[] buffer = new byte[0];
  private volatile @Nullable InputStream current;

  /** Leaves out the first {@code bytesToSkip} of the first block: another source delivered them. */
  StreamSource(SparkBlockStreams streams, long bytesToSkip) {
    this.streams = streams;
    this.bytesToSkip = bytesToSkip;
  }

  @Override
  public boolean nextBlock() {
    current = streams.next();
    return current != null;
  }

  @Override
  public boolean nextChunk(Chunk chunk) {
    InputStream in = current;
    if (in == null) {
      return false;
    }
    if (buffer.length == 0) {
      buffer = new byte[CHUNK_BYTES];
    }
    try {
      // By reading: a file's skip() goes past its end with no complaint.
      while (bytesToSkip > 0) {
        int skipped = in.readNBytes(buffer, 0, (int) Math.min(bytesToSkip, buffer.length));
        if (skipped == 0) {
          throw new IOException("the block is shorter than its copy in memory was");
        }
        bytesToSkip -= skipped;
      }
      int length = in.readNBytes(buffer, 0, buffer.length);
      if (length < buffer.length) {
        current = null;
        in.close();
      }
      if (length > 0) {
        chunk.set(buffer, 0, length);
      }
      return length > 0;
    } catch (IOException e) {
      throw streams.damaged(e);
    }
  }

  @Override
  public long bytesAfterChunk() {
    InputStream in = current;
    try {
      return in == null ? 0 : in.available();
    } catch (IOException e) {
      throw streams.damaged(e);
    }
  }

  @Override
  public void close() {
    JavaUtils.closeQuietly(current);
  }
}
