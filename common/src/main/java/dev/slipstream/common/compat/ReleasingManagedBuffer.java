package dev.slipstream.common.compat;

import io.netty.handler.stream.ChunkedStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;

/** A reply that holds something, which it lets go when Spark releases it or drops it. */
public final class ReleasingManagedBuffer extends ManagedBuffer {
  private static final int TLS_CHUNK_BYTES = 64 * 1024;

  private final ManagedBuffer bytes;
  private final Cleaner.Cleanable held;

  public ReleasingManagedBuffer(ManagedBuffer bytes, Cleaner cleaner, Runnable letGo) {
    this.bytes = bytes;
    held = cleaner.register(this, letGo);
  }

  @Override
  public long size() {
    return bytes.size();
  }

  @Override
  public ByteBuffer nioByteBuffer() throws IOException {
    return bytes.nioByteBuffer();
  }

  @Override
  public InputStream createInputStream() throws IOException {
    return bytes.createInputStream();
  }

  @Override
  public Object convertToNetty() throws IOException {
    return bytes.convertToNetty();
  }

  /** Under TLS, which came with Spark 4, Spark releases a reply only if it comes as a stream. */
  @SuppressWarnings("MissingOverride")
  public Object convertToNettyForSsl() throws IOException {
    return new ChunkedStream(bytes.createInputStream(), TLS_CHUNK_BYTES);
  }

  /** Spark retains a local block once, and releases it once. */
  @Override
  public ManagedBuffer retain() {
    return this;
  }

  @Override
  public ManagedBuffer release() {
    held.clean();
    return this;
  }
}
