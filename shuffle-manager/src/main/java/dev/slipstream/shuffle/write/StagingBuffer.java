package dev.slipstream.shuffle.write;

import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Serialized records on the heap, grouped as they arrive: each partition has a chain of pages in
 * one array, and the last four bytes of a page lead to the next. A record may be cut anywhere, so
 * none is too large. For one task's thread.
 */
final class StagingBuffer {
  private static final int LINK_BYTES = Integer.BYTES;
  private static final int INITIAL_BYTES = 64 * 1024;
  private static final int MIN_PAGE_BYTES = 32;
  private static final int MAX_PAGE_BYTES = 8 * 1024;
  private static final long BASE = Platform.BYTE_ARRAY_OFFSET;

  /** Takes what is staged. The buffer is cleared afterwards. */
  @FunctionalInterface
  interface Drain {
    /**
     * Returns another array if it keeps that of the pages.
     *
     * @param endedBelow the first partition that may get more records
     */
    byte @Nullable [] take(StagedPages full, int endedBelow) throws IOException;
  }

  private final StagingMemory memory;
  private final Drain drain;
  private final int pageBytes;
  private final int payloadBytes;
  private final int[] firstPages;
  private final int[] pageCounts;

  /** Where each partition's next byte goes. One with no page yet looks as if its page were full. */
  private final int[] cursors;

  private final byte[] sizePrefix = new byte[Integer.BYTES];
  private byte[] buffer = new byte[INITIAL_BYTES];
  private int used;
  private boolean inPartitionOrder;

  StagingBuffer(int numPartitions, StagingMemory memory, Drain drain) {
    this.memory = memory;
    this.drain = drain;
    // Pages that are only begun take at most half of the least memory that the task can count on.
    int share = Integer.highestOneBit(memory.floorBytes() / 2 / Math.max(1, numPartitions));
    pageBytes = Math.max(MIN_PAGE_BYTES, Math.min(MAX_PAGE_BYTES, share));
    payloadBytes = pageBytes - LINK_BYTES;
    firstPages = new int[numPartitions];
    pageCounts = new int[numPartitions];
    cursors = new int[numPartitions];
    clear();
  }

  /** Call this first for records that come so. They need little memory, and no spill. */
  void expectPartitionOrder() {
    inPartitionOrder = true;
    memory.keepToFloor();
  }

  boolean isInPartitionOrder() {
    return inPartitionOrder;
  }

  /** Adds bytes after their big-endian size, which is how Spark serializes an {@code UnsafeRow}. */
  void writeSized(int partition, @Nullable Object base, long offset, int size) throws IOException {
    // Also makes a partitioner's bad answer an exception, and not a stray write.
    int cursor = cursors[partition];
    if (size <= roomAt(cursor) - Integer.BYTES) {
      Platform.putInt(buffer, BASE + cursor, Integer.reverseBytes(size));
      Platform.copyMemory(base, offset, buffer, BASE + cursor + Integer.BYTES, size);
      cursors[partition] = cursor + Integer.BYTES + size;
    } else {
      Platform.putInt(sizePrefix, BASE, Integer.reverseBytes(size));
      write(partition, sizePrefix, BASE, Integer.BYTES);
      write(partition, base, offset, size);
    }
  }

  void write(int partition, @Nullable Object base, long offset, int length) throws IOException {
    for (int done = 0; done < length; ) {
      if (roomAt(cursors[partition]) == 0) {
        addPage(partition);
      }
      int cursor = cursors[partition];
      int part = Math.min(length - done, roomAt(cursor));
      Platform.copyMemory(base, offset + done, buffer, BASE + cursor, part);
      cursors[partition] = cursor + part;
      done += part;
    }
  }

  private int roomAt(int cursor) {
    return payloadBytes - (cursor & (pageBytes - 1));
  }

  private void addPage(int partition) throws IOException {
    while (buffer.length - used < pageBytes) {
      makeRoom(partition);
    }
    if (pageCounts[partition]++ == 0) {
      firstPages[partition] = used;
    } else {
      Platform.putInt(buffer, BASE + cursors[partition], used);
    }
    cursors[partition] = used;
    used += pageBytes;
  }

  private void makeRoom(int partition) throws IOException {
    byte[] larger = memory.lendMoreThan(buffer.length, this::shrink);
    if (larger != null) {
      System.arraycopy(buffer, 0, larger, 0, used);
      buffer = larger;
    } else {
      flush(inPartitionOrder ? partition : 0);
    }
  }

  private void shrink() throws IOException {
    flush(0);
    buffer = new byte[INITIAL_BYTES];
  }

  void flush(int endedBelow) throws IOException {
    if (used > 0) {
      buffer = Objects.requireNonNullElse(drain.take(pages(), endedBelow), buffer);
      clear();
    }
  }

  private void clear() {
    used = 0;
    Arrays.fill(pageCounts, 0);
    Arrays.fill(cursors, payloadBytes);
  }

  /** What is staged, with no copy of the records. */
  StagedPages pages() {
    int[] lengths = new int[cursors.length];
    Arrays.setAll(lengths, each -> pageCounts[each] * payloadBytes - roomAt(cursors[each]));
    return new StagedPages(buffer, payloadBytes, firstPages.clone(), lengths);
  }
}
