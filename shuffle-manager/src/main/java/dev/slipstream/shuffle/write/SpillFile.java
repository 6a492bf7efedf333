package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.CountingOutputStream;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.network.util.JavaUtils;

/**
 * The scratch file of a map output that fits neither the arena nor the task's memory: spill after
 * spill, each with the frames of all partitions in order, and then its index: where each partition
 * starts, and where the last one ends. Closing it deletes it.
 */
final class SpillFile implements FramedBlocks, AutoCloseable {
  /** How many entries of all the indexes together are on the heap at a time. */
  private static final int WINDOW_ENTRIES = 64 * 1024;

  private final Path path;
  private final FileChannel channel;
  private final int numPartitions;
  private final ByteBuffer buffer = ByteBuffer.allocate(ShuffleFileWriter.BUFFER_BYTES);
  private final List<Long> indexPositions = new ArrayList<>();

  /** Of each spill's index, the entries from {@link #windowStart} up to {@link #windowEnd}. */
  private final List<LongBuffer> window = new ArrayList<>();

  private int windowStart;
  private int windowEnd;
  private long size;

  SpillFile(File file, int numPartitions) throws IOException {
    this.numPartitions = numPartitions;
    path = file.toPath();
    channel =
        FileChannel.open(
            path, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
  }

  /** May be tried again: an operator that asked for memory can outlive a failure here. */
  void add(FramedBlocks blocks) throws IOException {
    channel.position(size);
    long[] offsets = new long[numPartitions + 1];
    CountingOutputStream out =
        new CountingOutputStream(
            new BufferedOutputStream(Channels.newOutputStream(channel), buffer.capacity()));
    offsets[0] = size;
    for (int partition = 0; partition < numPartitions; partition++) {
      blocks.writeTo(partition, out);
      offsets[partition + 1] = size + out.count();
    }
    DataOutputStream index = new DataOutputStream(out);
    for (long offset : offsets) {
      index.writeLong(offset);
    }
    index.flush();
    indexPositions.add(offsets[numPartitions]);
    size += out.count();
  }

  long size() {
    return size;
  }

  /** Only after the last spill. */
  @Override
  public void writeTo(int partition, OutputStream out) throws IOException {
    if (partition < windowStart || partition >= windowEnd) {
      moveWindow(partition);
    }
    for (LongBuffer offsets : window) {
      long end = offsets.get(partition - windowStart + 1);
      for (long at = offsets.get(partition - windowStart); at < end; at += buffer.limit()) {
        buffer.clear().limit((int) Math.min(end - at, buffer.capacity()));
        JavaUtils.readFully(channel.position(at), buffer);
        out.write(buffer.array(), 0, buffer.limit());
      }
    }
  }

  private void moveWindow(int partition) throws IOException {
    windowStart = partition;
    int entriesEach = WINDOW_ENTRIES / Math.max(1, indexPositions.size());
    windowEnd = Math.min(numPartitions, partition + 1 + entriesEach);
    window.clear();
    for (long position : indexPositions) {
      ByteBuffer entries = ByteBuffer.allocate((windowEnd - windowStart + 1) * Long.BYTES);
      JavaUtils.readFully(channel.position(position + (long) partition * Long.BYTES), entries);
      window.add(entries.flip().asLongBuffer());
    }
  }

  @Override
  public void close() throws IOException {
    channel.close();
    Files.deleteIfExists(path);
  }
}
