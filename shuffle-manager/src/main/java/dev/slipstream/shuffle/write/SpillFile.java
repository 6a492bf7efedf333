package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.store.BlockEncoding;
import dev.slipstream.shuffle.store.CountingStream;
import dev.slipstream.shuffle.store.PartitionedBytes;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;

/**
 * The scratch file of a map output that outgrew the arena: spill after spill, each with all
 * partitions in order and encoded as in Spark's files. Closing it deletes it.
 */
final class SpillFile implements AutoCloseable {
  private static final int BUFFER_BYTES = 64 * 1024;

  private final Path path;
  private final FileChannel channel;
  private final BlockEncoding encoding;
  private final int numPartitions;
  private final byte[] buffer = new byte[BUFFER_BYTES];

  /** For each spill, where each of its partitions starts, and where the last one ends. */
  private final List<long[]> spills = new ArrayList<>();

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
    long start = size();
    channel.position(start);
    long[] offsets = new long[numPartitions + 1];
    CountingStream out =
        new CountingStream(
            new BufferedOutputStream(Channels.newOutputStream(channel), BUFFER_BYTES));
    offsets[0] = start;
    for (int partition = 0; partition < numPartitions; partition++) {
      rawBytes += encoding.encode(parts, partition, out);
      offsets[partition + 1] = start + out.count();
    }
    out.flush();
    spills.add(offsets);
  }

  long rawBytes() {
    return rawBytes;
  }

  long size() {
    return spills.isEmpty() ? 0 : spills.get(spills.size() - 1)[numPartitions];
  }

  /** Writes a partition's block in Spark's encoding: what was spilled, and then the rest. */
  void writeBlock(int partition, List<PartitionedBytes> rest, OutputStream out) throws IOException {
    List<Section> sections =
        spills.stream()
            .filter(offsets -> offsets[partition] < offsets[partition + 1])
            .map(offsets -> new Section(offsets[partition], offsets[partition + 1]))
            .toList();
    if (encoding.concatenates() || sections.isEmpty()) {
      for (Section section : sections) {
        copy(section, out);
      }
      encoding.encode(rest, partition, out);
      return;
    }
    try (OutputStream encoder = encoding.encode(out)) {
      for (Section section : sections) {
        try (InputStream decoder = encoding.decode(section)) {
          copy(decoder, encoder);
        }
      }
      for (PartitionedBytes part : rest) {
        part.writeTo(partition, encoder);
      }
    }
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

  private final class Section extends InputStream {
    private long position;
    private final long end;

    Section(long start, long end) {
      position = start;
      this.end = end;
    }

    @Override
    public int read() throws IOException {
      byte[] single = new byte[1];
      return read(single) < 0 ? -1 : Byte.toUnsignedInt(single[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
      if (position == end) {
        return -1;
      }
      int count =
          channel.read(
              ByteBuffer.wrap(bytes, offset, (int) Math.min(length, end - position)), position);
      if (count < 0) {
        throw new IOException(path + " ends at " + position + ", before " + end);
      }
      position += count;
      return count;
    }
  }
}
