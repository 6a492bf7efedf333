package dev.slipstream.common.compat;

import io.netty.handler.stream.ChunkedStream;
import java.io.InputStream;
import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.util.io.ChunkedByteBuffer;

/** A reply that holds something, which it lets go when Spark releases it or drops it. */
public final class ReleasingManagedBuffer extends ManagedBuffer {
  private static final int TLS_CHUNK_BYTES = 64 * 1024;

  private final ChunkedByteBuffer bytes;
  private final Cleaner.Cleanable held;

  public ReleasingManagedBuffer(ChunkedByteBuffer bytes, Cleaner cleaner, Runnable letGo) {
    this.bytes = bytes;
    held = cleaner.register(this, letGo);
  }

  @Override
  public long size() {
    return bytes.size();
  }

  @Override
  public ByteBuffer nioByteBuffer() {
    return bytes.toByteBuffer();
  }

  @Override
  public InputStream createInputStream() {
    return bytes.toInputStream(false);
  }

  @Override
  public Object convertToNetty() {
    return bytes.toNetty();
  }

  /** Under TLS, which came with Spark 4, Spark releases a reply only if it comes as a stream. */
  @SuppressWarnings("MissingOverride")
  public Object convertToNettyForSsl() {
    return new ChunkedStream(createInputStream(), TLS_CHUNK_BYTES);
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
