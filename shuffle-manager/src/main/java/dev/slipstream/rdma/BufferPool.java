package dev.slipstream.rdma;

import dev.slipstream.natives.SharedMemory;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A fixed number of equal buffers in one registered region, which are leased singly or as runs of
 * neighbours. Any thread may use it. Its memory stays mapped until the pool is closed and every
 * buffer is back.
 */
public final class BufferPool implements AutoCloseable {
  private final SharedMemory memory;
  private final MemoryRegion region;
  private final int count;
  private final int bufferBytes;
  private final BitSet taken = new BitSet();

  /** Given back, but still {@link MemoryRegion#isWithheld in the provider's hands}. */
  private final List<PooledBuffer> withheld = new ArrayList<>();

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
  }

  public int count() {
    return count;
  }

  public int bufferBytes() {
    return bufferBytes;
  }

  public synchronized int available() {
    return count - taken.cardinality();
  }

  /** A buffer that the caller must close, or null if all are out. */
  public @Nullable PooledBuffer tryLease() throws RdmaException {
    return tryLease(bufferBytes);
  }

  /** Enough neighbours for so many bytes as one buffer, or null if there is no such run. */
  public synchronized @Nullable PooledBuffer tryLease(int bytes) throws RdmaException {
    if (closed) {
      throw new WrongStateException(RdmaEndpoint.State.CLOSED, "the pool of buffers is closed");
    }
    int length = Math.max(1, -Math.floorDiv(-bytes, bufferBytes));
    int first = findRun(length);
    // That cuts off healthy peers too, so it waits until several silent ones have taken nearly all.
    if (first < 0 && 4L * withheld.stream().mapToInt(buffer -> buffer.run).sum() > 3L * count) {
      region.reclaim();
      first = findRun(length);
    }
    if (first < 0) {
      return null;
    }
    taken.set(first, first + length);
    memory.retain();
    return new PooledBuffer(first, length);
  }

  /** The lowest is the most likely to be in a cache. */
  private int findRun(int length) {
    withheld.removeIf(this::tryFree);
    for (int first = taken.nextClearBit(0); first <= count - length; ) {
      int end = taken.nextSetBit(first);
      if (end < 0 || end - first >= length) {
        return first;
      }
      first = taken.nextClearBit(end);
    }
    return -1;
  }

  private boolean tryFree(PooledBuffer buffer) {
    if (buffer.isWithheld(0, buffer.length())) {
      return false;
    }
    taken.clear(buffer.first, buffer.first + buffer.run);
    return true;
  }

  /** Waits for a buffer, which the caller must close. */
  public synchronized PooledBuffer lease(Duration timeout) throws IOException {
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
      try {
        TimeUnit.NANOSECONDS.timedWait(this, leftNanos);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException("interrupted while waiting for a buffer");
      }
    }
  }

  private synchronized void giveBack(PooledBuffer buffer) {
    if (!buffer.leased) {
      throw new IllegalStateException("a buffer was given back twice");
    }
    buffer.leased = false;
    if (!tryFree(buffer)) {
      withheld.add(buffer);
    }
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

  /** One lease. Close it exactly once, when no request of a live endpoint can still touch it. */
  public final class PooledBuffer implements MemoryRegion {
    private final int first;
    private final int run;
    private final long offset;
    private final ByteBuffer bytes;
    private boolean leased = true;

    private PooledBuffer(int first, int run) {
      this.first = first;
      this.run = run;
      offset = (long) first * bufferBytes;
      bytes = memory.view(offset, run * bufferBytes).order(ByteOrder.BIG_ENDIAN);
    }

    /** Always the same view. It must not be touched after {@link #close}. */
    public ByteBuffer bytes() {
      return bytes;
    }

    @Override
    public long address() {
      return region.address() + offset;
    }

    @Override
    public long length() {
      return bytes.capacity();
    }

    @Override
    public Access access() {
      return region.access();
    }

    /** Its key opens the whole pool. */
    @Override
    public RemoteRegion remote() {
      return region.remote().slice(offset, length());
    }

    @Override
    public MemoryRegion whole() {
      return region;
    }

    @Override
    public boolean isWithheld(long within, long length) {
      return region.isWithheld(offset + within, length);
    }

    @Override
    public void reclaim() {
      region.reclaim();
    }

    /** Gives it back to the pool. */
    @Override
    public void close() {
      giveBack(this);
    }
  }
}
