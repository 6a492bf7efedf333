package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A stream whose bytes come a buffer at a time. */
public abstract class ChunkedInputStream extends InputStream {
  private ByteBuffer chunk = ByteBuffer.allocate(0);

  /** Returns null at the end, and again if it is asked again. */
  protected abstract @Nullable ByteBuffer nextChunk() throws IOException;

  private boolean refill() throws IOException {
    ByteBuffer next = chunk;
    while (next != null && !next.hasRemaining()) {
      next = nextChunk();
    }
    chunk = next != null ? next : chunk;
    return next != null;
  }

  @Override
  public final int read() throws IOException {
    return refill() ? Byte.toUnsignedInt(chunk.get()) : -1;
  }

  @Override
  public final int read(byte[] into, int offset, int length) throws IOException {
    int count = refill() ? Math.min(length, chunk.remaining()) : -1;
    chunk.get(into, offset, Math.max(0, count));
    return count;
  }

  @Override
  public final long skip(long bytes) throws IOException {
    int count = refill() ? (int) Math.min(bytes, chunk.remaining()) : 0;
    chunk.position(chunk.position() + count);
    return count;
  }
}
