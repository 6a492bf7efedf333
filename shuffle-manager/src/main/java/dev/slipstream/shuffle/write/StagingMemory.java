package dev.slipstream.shuffle.write;

import dev.slipstream.common.compat.OptionalTaskMemory;
import java.io.IOException;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Provides one task's staging buffer, and further ones while the full ones wait. They are on the
 * heap, and count as the task's execution memory where that is free. Where it is not, the buffer
 * has a small floor, which is not counted.
 *
 * <p>A script's feeder thread may ask for the waiting buffers' memory too. Spark asks under the
 * monitor of the {@code TaskMemoryManager}, so that is the {@link #lock}: a second one could
 * deadlock with it.
 */
final class StagingMemory extends OptionalTaskMemory implements AutoCloseable {
  /** With its header, the array fills whole regions of the collector's and no more. */
  static final int MAX_BYTES = (16 << 20) - 64;

  private static final int LEAST_FLOOR_BYTES = (1 << 20) - 64;

  /** With less, each frame would hold only a few records. */
  private static final long FLOOR_BYTES_PER_PARTITION = 2048;

  /** Full-sized buffers between tasks. To allocate one costs more than a small task's write. */
  private static final Deque<SoftReference<byte[]>> IDLE = new ConcurrentLinkedDeque<>();

  private static final long MAX_IDLE = Runtime.getRuntime().maxMemory() / 16 / MAX_BYTES;

  /** Empties what has the memory, and stops using it. */
  @FunctionalInterface
  interface BufferRelease {
    void run() throws IOException;
  }

  private final Thread taskThread = Thread.currentThread();
  private final long taskLimit;
  private final int floorBytes;
  private final List<byte[]> waiting = new ArrayList<>();
  private byte @Nullable [] lent;
  private @Nullable BufferRelease release;
  private BufferRelease releaseReserved = () -> {};
  private boolean mayGrow = true;
  private long reservedBytes;
  private long peakBytes;

  /** Full buffers wait on the heap only while all the task's memory is within {@code taskLimit}. */
  StagingMemory(TaskContext task, int numPartitions, long taskLimit) {
    super(task);
    this.taskLimit = taskLimit;
    long floor = Math.min(numPartitions * FLOOR_BYTES_PER_PARTITION, taskLimit / 4);
    floorBytes = (int) Math.min(MAX_BYTES, Math.max(LEAST_FLOOR_BYTES, floor));
  }

  /** From now on, takes nothing beyond the floor. */
  void keepToFloor() {
    mayGrow = false;
  }

  int floorBytes() {
    return floorBytes;
  }

  Object lock() {
    return taskMemoryManager;
  }

  /** Returns as large a buffer as the task can have now, or null if that is no gain. */
  byte @Nullable [] lendMoreThan(int currentBytes, BufferRelease whenMemoryIsShort) {
    int bytes;
    synchronized (lock()) {
      if (mayGrow) {
        acquireIfFree(MAX_BYTES - bufferGrant());
      }
      release = whenMemoryIsShort;
      bytes = (int) Math.max(bufferGrant(), floorBytes);
    }
    if (bytes <= currentBytes) {
      return null;
    }
    peakBytes = Math.max(peakBytes, bytes);
    lent = bytes == MAX_BYTES ? fullSized() : new byte[bytes];
    return lent;
  }

  private long bufferGrant() {
    return getUsed() - reservedBytes;
  }

  /**
   * Lets the full buffer wait, with so many bytes beside it, and returns a new one, if that much is
   * free and within the task's limit. Call this and {@link #freeReserved} under the {@link #lock}.
   */
  byte @Nullable [] lendAnother(long indexBytes, BufferRelease whenMemoryIsShort) {
    long bytes = MAX_BYTES + indexBytes;
    if (lent == null
        || bufferGrant() < MAX_BYTES
        || release == null
        || taskMemoryManager.getMemoryConsumptionForThisTask() + bytes > taskLimit) {
      return null;
    }
    long granted = acquireIfFree(bytes);
    if (granted < bytes) {
      release(granted);
      return null;
    }
    // First, so that after an OutOfMemoryError no array is recycled twice.
    byte[] next = fullSized();
    waiting.add(lent);
    lent = next;
    reservedBytes += bytes;
    releaseReserved = whenMemoryIsShort;
    peakBytes = Math.max(peakBytes, getUsed());
    return next;
  }

  /** Takes back the buffers that waited. */
  void freeReserved() {
    waiting.forEach(StagingMemory::recycle);
    waiting.clear();
    release(reservedBytes);
    reservedBytes = 0;
  }

  private static void recycle(byte @Nullable [] buffer) {
    if (buffer != null && buffer.length == MAX_BYTES && IDLE.size() <= MAX_IDLE) {
      IDLE.push(new SoftReference<>(buffer));
    }
  }

  long peakBytes() {
    return peakBytes;
  }

  static void dropIdle() {
    IDLE.clear();
  }

  private static byte[] fullSized() {
    for (SoftReference<byte[]> idle = IDLE.poll(); idle != null; idle = IDLE.poll()) {
      byte[] buffer = idle.get();
      if (buffer != null) {
        return buffer;
      }
    }
    return new byte[MAX_BYTES];
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) throws IOException {
    synchronized (lock()) {
      long before = getUsed();
      BufferRelease due = release;
      // On the task's thread, the writer waits for its next record. On another it may be at work.
      if (due != null && Thread.currentThread().equals(taskThread)) {
        // Or what leaves the buffer would reserve more.
        release = null;
        due.run();
        takeBufferBack();
      }
      if (reservedBytes > 0) {
        releaseReserved.run();
      }
      return before - getUsed();
    }
  }

  @Override
  public void close() {
    synchronized (lock()) {
      takeBufferBack();
      freeReserved();
    }
  }

  private void takeBufferBack() {
    recycle(lent);
    lent = null;
    release = null;
    release(bufferGrant());
  }
}
