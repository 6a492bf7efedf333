package dev.slipstream.rdma;

import dev.slipstream.natives.SharedMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A fixed number of equal buffers in one registered region. Any thread may use it, and a lease
 * allocates nothing. Its memory stays mapped until the pool is closed and every buffer is back.
 */
public final class BufferPool implements AutoCloseable {
  private final SharedMemory memory;
  private final MemoryRegion region;
  private final int count;
  private final int bufferBytes;
  private final Deque<PooledBuffer> idle;
  private boolean closed;

  /** Commits and pins all of its memory at once. */
  public BufferPool(RdmaDevice device, int count, int bufferBytes, MemoryRegion.Access access)
      throws IOException {
    if (count < 1 || bufferBytes < 1) {
      throw new IllegalArgumentException(
          "a pool cannot have " + count + " buffers of " + bufferBytes + " bytes");
    }
    this.count = count;
    this.bufferBytes = bufferBytes;
    memory = SharedMemory.create("slipstream-buffers", (long) count * bufferBytes);
    try {
      memory.commit(0, memory.size());
      region = device.register(memory, access);
    } catch (IOException | RuntimeException e) {
      memory.close();
      throw e;
    }
    idle = new ArrayDeque<>(count);
    for (long offset = 0; offset < memory.size(); offset += bufferBytes) {
      idle.add(new PooledBuffer(offset));
    }
  }

  public int count() {
    return count;
  }

  public int bufferBytes() {
    return bufferBytes;
  }

  public synchronized int available() {
    return idle.size();
  }

  /** A buffer that the caller must close, or null if all are out. */
  public synchronized @Nullable PooledBuffer tryLease() throws RdmaException {
    if (closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the pool of buffers is closed");
    }
    PooledBuffer buffer = idle.poll();
    if (buffer != null) {
      memory.retain();
      buffer.leased = true;
      buffer.bytes.clear().order(ByteOrder.BIG_ENDIAN);
    }
    return buffer;
  }

  /** Waits for a buffer, which the caller must close. */
  public synchronized PooledBuffer lease(Duration timeout)
      throws RdmaException, InterruptedException {
    long startNanos = System.nanoTime();
    while (true) {
      PooledBuffer buffer = tryLease();
      if (buffer != null) {
        return buffer;
      }
      long leftNanos = TimeUnit.NANOSECONDS.convert(timeout) - (System.nanoTime() - startNanos);
      if (leftNanos <= 0) {
        throw new TimedOutException(
            "none of " + count + " buffers came back in " + timeout.toMillis() + " ms");
      }
      TimeUnit.NANOSECONDS.timedWait(this, leftNanos);
    }
  }

  private synchronized void giveBack(PooledBuffer buffer) {
    if (!buffer.leased) {
      throw new IllegalStateException("a buffer was given back twice");
    }
    buffer.leased = false;
    // The one used last is the most likely to be in a cache.
    idle.push(buffer);
    memory.release();
    notifyAll();
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      notifyAll();
    }
    region.close();
    memory.close();
  }

  /** One buffer. Close it exactly once for each lease, when no request can still touch it. */
  public final class PooledBuffer implements MemoryRegion {
    private final long offset;
    private final ByteBuffer bytes;
    private final RemoteRegion remote;
    private boolean leased;

    private PooledBuffer(long offset) {
      this.offset = offset;
      bytes = memory.view(offset, bufferBytes);
      remote = region.remote().slice(offset, bufferBytes);
    }

    /** Always the same view, cleared by each lease. It must not be touched after {@link #close}. */
    public ByteBuffer bytes() {
      return bytes;
    }

    @Override
    public long address() {
      return region.address() + offset;
    }

    @Override
    public long length() {
      return bufferBytes;
    }

    @Override
    public Access access() {
      return region.access();
    }

    /** Its key opens the whole pool. */
    @Override
    public RemoteRegion remote() {
      return remote;
    }

    @Override
    public MemoryRegion whole() {
      return region;
    }

    /** Gives it back to the pool. */
    @Override
    public void close() {
      giveBack(this);
    }
  }
}
