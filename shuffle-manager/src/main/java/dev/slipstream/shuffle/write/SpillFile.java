package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.CountingOutputStream;
import dev.slipstream.shuffle.format.PartitionedBytes;
import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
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
import org.apache.spark.network.util.LimitedInputStream;

/**
 * The scratch file of a map output that outgrew the arena: spill after spill, each with all
 * partitions in order and encoded as in Spark's files, and then its index: where each partition
 * starts, and where the last one ends. Closing it deletes it.
 */
final class SpillFile implements AutoCloseable {
  private static final int BUFFER_BYTES = 64 * 1024;

  /** How many entries of all the indexes together are on the heap at a time. */
  private static final int WINDOW_ENTRIES = 64 * 1024;

  private final Path path;
  private final FileChannel channel;
  private final BlockEncoding encoding;
  private final int numPartitions;
  private final byte[] buffer = new byte[BUFFER_BYTES];

  private final List<Long> indexPositions = new ArrayList<>();

  /** Of each spill's index, the entries from {@link #windowStart} up to {@link #windowEnd}. */
  private final List<LongBuffer> window = new ArrayList<>();

  private int windowStart;
  private int windowEnd;
  private long size;
  private long rawBytes;

  SpillFile(File file, BlockEncoding encoding, int numPartitions) throws IOException {
    this.encoding = encoding;
    this.numPartitions = numPartitions;
    path = file.toPath();
    channel =
        FileChannel.open(
            path, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
  }

  /** May be tried again: an operator that asked for memory can outlive a failure here. */
  void add(List<PartitionedBytes> parts) throws IOException {
    long start = size;
    channel.position(start);
    long[] offsets = new long[numPartitions + 1];
    CountingOutputStream out =
        new CountingOutputStream(
            new BufferedOutputStream(Channels.newOutputStream(channel), BUFFER_BYTES));
    offsets[0] = start;
    for (int partition = 0; partition < numPartitions; partition++) {
      rawBytes += encoding.encode(parts, partition, out);
      offsets[partition + 1] = start + out.count();
    }
    DataOutputStream index = new DataOutputStream(out);
    for (long offset : offsets) {
      index.writeLong(offset);
    }
    index.flush();
    indexPositions.add(offsets[numPartitions]);
    size = start + out.count();
  }

  long rawBytes() {
    return rawBytes;
  }

  long size() {
    return size;
  }

  /** Writes a partition's block in Spark's encoding: what was spilled, and then the rest. */
  void writeBlock(int partition, List<PartitionedBytes> rest, OutputStream out) throws IOException {
    List<Section> sections = sectionsOf(partition);
    if (encoding.concatenates() || sections.isEmpty()) {
      for (Section section : sections) {
        copy(open(section), out);
      }
      encoding.encode(rest, partition, out);
      return;
    }
    try (OutputStream encoder = encoding.encode(out)) {
      for (Section section : sections) {
        try (InputStream decoder = encoding.decode(open(section))) {
          copy(decoder, encoder);
        }
      }
      for (PartitionedBytes part : rest) {
        part.writeTo(partition, encoder);
      }
    }
  }

  private List<Section> sectionsOf(int partition) throws IOException {
    if (partition < windowStart || partition >= windowEnd) {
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
    int entry = partition - windowStart;
    return window.stream()
        .map(offsets -> new Section(offsets.get(entry), offsets.get(entry + 1)))
        .filter(section -> section.start < section.end)
        .toList();
  }

  /** Good until the channel is next used. The index behind it has shown that it is all there. */
  private InputStream open(Section section) throws IOException {
    InputStream file = Channels.newInputStream(channel.position(section.start));
    return new LimitedInputStream(file, section.end - section.start, false);
  }

  private void copy(InputStream in, OutputStream out) throws IOException {
    for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
      out.write(buffer, 0, count);
    }
  }

  @Override
  public void close() throws IOException {
    channel.close();
    Files.deleteIfExists(path);
  }

  private record Section(long start, long end) {}
}
