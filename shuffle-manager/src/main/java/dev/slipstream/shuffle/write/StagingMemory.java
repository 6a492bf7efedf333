package dev.slipstream.shuffle.write;

import java.io.IOException;
import java.lang.ref.SoftReference;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;
import org.jspecify.annotations.Nullable;

/**
 * Provides one task's staging buffer, and room for its {@link HeapRun}s. Both are on the heap and,
 * beyond {@link #FLOOR_BYTES}, count as the task's execution memory, so they never crowd out what
 * stock Spark would have run.
 *
 * <p>A script's feeder thread may ask for the runs' memory too. Spark asks under the monitor of the
 * {@link TaskMemoryManager}, so that is the {@link #lock}: a second one could deadlock with it.
 */
final class StagingMemory extends MemoryConsumer implements AutoCloseable {
  /** With its header, the array fills whole regions of the collector's and no more. */
  static final int MAX_BYTES = (16 << 20) - 64;

  static final int FLOOR_BYTES = (1 << 20) - 64;

  /**
   * Full-sized buffers between tasks. Allocating one costs more than a small task's whole write.
   */
  private static final Deque<SoftReference<byte[]>> IDLE = new ConcurrentLinkedDeque<>();

  /** Empties what has the memory, and stops using it. */
  @FunctionalInterface
  interface Surrender {
    void run() throws IOException;
  }

  private final Thread taskThread = Thread.currentThread();
  private byte @Nullable [] lent;
  private @Nullable Surrender surrender;
  private Surrender surrenderReserved = () -> {};
  private long reservedBytes;
  private long peakBytes;

  StagingMemory(TaskMemoryManager manager) {
    super(manager, MemoryMode.ON_HEAP);
  }

  Object lock() {
    return taskMemoryManager;
  }

  /** Returns as large a buffer as the task can have now, or null if that is no gain. */
  byte @Nullable [] lendMoreThan(int currentBytes, Surrender whenMemoryIsShort) {
    int bytes;
    synchronized (lock()) {
      // Or Spark would make room for this request by asking this very consumer to spill.
      surrender = null;
      if (bufferGrant() < MAX_BYTES) {
        acquireMemory(MAX_BYTES - bufferGrant());
      }
      surrender = whenMemoryIsShort;
      bytes = (int) Math.max(bufferGrant(), FLOOR_BYTES);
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
   * Takes so much more memory if all that the task holds then stays within {@code taskLimit}, and
   * it is not short of memory. Call this and {@link #freeReserved} under the {@link #lock}.
   */
  boolean reserve(long bytes, long taskLimit, Surrender whenMemoryIsShort) {
    Surrender usual = surrender;
    if (usual == null || taskMemoryManager.getMemoryConsumptionForThisTask() + bytes > taskLimit) {
      return false;
    }
    surrender = null;
    long granted = acquireMemory(bytes);
    surrender = usual;
    if (granted < bytes) {
      free(granted);
      return false;
    }
    reservedBytes += bytes;
    surrenderReserved = whenMemoryIsShort;
    peakBytes = Math.max(peakBytes, getUsed());
    return true;
  }

  void freeReserved() {
    free(reservedBytes);
    reservedBytes = 0;
  }

  private void free(long bytes) {
    if (bytes > 0) {
      freeMemory(bytes);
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
      Surrender due = surrender;
      // On the task's thread, the writer waits for its next record. On another it may be at work.
      if (!Thread.currentThread().equals(taskThread)) {
        if (reservedBytes > 0) {
          surrenderReserved.run();
        }
      } else if (due != null) {
        // Or what leaves the buffer would reserve more.
        surrender = null;
        due.run();
        takeBufferBack();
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
    if (lent != null && lent.length == MAX_BYTES) {
      IDLE.push(new SoftReference<>(lent));
    }
    lent = null;
    surrender = null;
    free(bufferGrant());
  }
}
