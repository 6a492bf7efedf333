package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.PartitionedBytes;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Serialized records in the order of their arrival, as fragments of {@code partition (4) | length
 * (4) | bytes}. A record may be cut anywhere, so none is too large. For one task's thread.
 */
final class StagingBuffer implements MapOutputRuns.RunSource {
  private static final int HEADER_BYTES = 8;
  private static final int INITIAL_BYTES = 64 * 1024;
  private static final long BASE = Platform.BYTE_ARRAY_OFFSET;

  /** Takes what is staged. The buffer is cleared afterwards. */
  @FunctionalInterface
  interface Drain {
    void take(StagingBuffer staging) throws IOException;
  }

  private final StagingMemory memory;
  private final int[] bytesByPartition;
  private final byte[] sizePrefix = new byte[Integer.BYTES];
  private Drain drain;
  private byte[] buffer = new byte[INITIAL_BYTES];
  private int used;
  private int fragments;

  StagingBuffer(int numPartitions, StagingMemory memory, Drain drain) {
    this.memory = memory;
    this.drain = drain;
    bytesByPartition = new int[numPartitions];
  }

  /** For records that come in the order of their partitions, and so gain little from more. */
  void keepSmall() {
    memory.keepToFloor();
  }

  void drainTo(Drain next) {
    drain = next;
  }

  /** Adds bytes after their big-endian size, which is how Spark serializes an {@code UnsafeRow}. */
  void writeSized(int partition, @Nullable Object base, long offset, int size) throws IOException {
    if (size <= room() - Integer.BYTES) {
      long at = beginFragment(partition, Integer.BYTES + size);
      Platform.putInt(buffer, at, Integer.reverseBytes(size));
      Platform.copyMemory(base, offset, buffer, at + Integer.BYTES, size);
    } else {
      Platform.putInt(sizePrefix, BASE, Integer.reverseBytes(size));
      write(partition, sizePrefix, BASE, Integer.BYTES);
      write(partition, base, offset, size);
    }
  }

  void write(int partition, @Nullable Object base, long offset, int length) throws IOException {
    for (int done = 0; done < length; ) {
      if (room() <= 0) {
        makeRoom();
      }
      int part = Math.min(length - done, room());
      Platform.copyMemory(base, offset + done, buffer, beginFragment(partition, part), part);
      done += part;
    }
  }

  private int room() {
    return buffer.length - used - HEADER_BYTES;
  }

  /** Returns where the fragment's bytes go. */
  private long beginFragment(int partition, int length) {
    // First, so that a partitioner's bad answer is an exception and not a stray write later.
    bytesByPartition[partition] += length;
    long at = BASE + used;
    Platform.putInt(buffer, at, partition);
    Platform.putInt(buffer, at + Integer.BYTES, length);
    used += HEADER_BYTES + length;
    fragments++;
    return at + HEADER_BYTES;
  }

  private void makeRoom() throws IOException {
    byte[] larger = memory.lendMoreThan(buffer.length, this::shrink);
    if (larger != null) {
      System.arraycopy(buffer, 0, larger, 0, used);
      buffer = larger;
    } else {
      flush();
    }
  }

  private void shrink() throws IOException {
    flush();
    buffer = new byte[INITIAL_BYTES];
  }

  void flush() throws IOException {
    if (!isEmpty()) {
      drain.take(this);
      clear();
    }
  }

  void clear() {
    used = 0;
    fragments = 0;
    Arrays.fill(bytesByPartition, 0);
  }

  boolean isEmpty() {
    return used == 0;
  }

  @Override
  public int[] bytesByPartition() {
    return bytesByPartition;
  }

  @Override
  public void copyGroupedTo(long address) {
    copyGroupedTo(null, address);
  }

  void copyGroupedTo(byte @Nullable [] base, long offset) {
    int[] next = startsOf(bytesByPartition);
    byte[] source = buffer;
    for (int at = 0; at < used; ) {
      int partition = partitionAt(at);
      int length = lengthAt(at);
      Platform.copyMemory(source, BASE + at + HEADER_BYTES, base, offset + next[partition], length);
      next[partition] += length;
      at += HEADER_BYTES + length;
    }
  }

  /** A view by partition with no copy, good until the next write. */
  PartitionedBytes grouped() {
    int[] counts = new int[bytesByPartition.length];
    for (int at = 0; at < used; at += HEADER_BYTES + lengthAt(at)) {
      counts[partitionAt(at)]++;
    }
    int[] ends = startsOf(counts);
    int[] order = new int[fragments];
    for (int at = 0; at < used; at += HEADER_BYTES + lengthAt(at)) {
      order[ends[partitionAt(at)]++] = at;
    }
    return new PartitionedBytes() {
      @Override
      public long length(int partition) {
        return bytesByPartition[partition];
      }

      @Override
      public void writeTo(int partition, OutputStream out) throws IOException {
        for (int index = ends[partition] - counts[partition]; index < ends[partition]; index++) {
          out.write(buffer, order[index] + HEADER_BYTES, lengthAt(order[index]));
        }
      }
    };
  }

  private int partitionAt(int fragment) {
    return Platform.getInt(buffer, BASE + fragment);
  }

  private int lengthAt(int fragment) {
    return Platform.getInt(buffer, BASE + fragment + Integer.BYTES);
  }

  private static int[] startsOf(int[] sizes) {
    int[] starts = new int[sizes.length];
    for (int index = 1; index < sizes.length; index++) {
      starts[index] = starts[index - 1] + sizes[index - 1];
    }
    return starts;
  }
}
