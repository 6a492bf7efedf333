package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * The scratch file of a map output that fits neither the arena nor the task's memory: spill after
 * spill, each with the frames of all partitions in order. Frames say whose they are, so it needs no
 * index. Closing it deletes it.
 */
final class SpillFile implements FramedBlocks, Closeable {
  /** What is still to be read of one spill. */
  private static final class Spill {
    long position;
    long end;
    int nextPartition;
  }

  private final Path path;
  private final FileChannel channel;
  private final FrameReader frames;
  private final List<Spill> spills = new ArrayList<>();

  SpillFile(File file, FrameReader frames) throws IOException {
    this.frames = frames;
    path = file.toPath();
    channel = new RandomAccessFile(file, "rw").getChannel();
  }

  /** May be tried again: an operator that asked for memory can outlive a failure here. */
  void add(FramedBlocks blocks, int numPartitions) throws IOException {
    Spill spill = new Spill();
    spill.position = size();
    OutputStream file = Channels.newOutputStream(channel.position(spill.position));
    OutputStream out = new BufferedOutputStream(file, ShuffleFiles.BUFFER_BYTES);
    for (int partition = 0; partition < numPartitions; partition++) {
      blocks.writeTo(partition, out);
    }
    out.flush();
    spill.end = channel.position();
    spills.add(spill);
  }

  long size() {
    return spills.isEmpty() ? 0 : spills.get(spills.size() - 1).end;
  }

  /** Once for each partition, after the last spill. */
  @Override
  public void writeTo(int partition, OutputStream out) throws IOException {
    for (Spill spill : spills) {
      while (spill.nextPartition <= partition && spill.position < spill.end) {
        if (!frames.next(Channels.newInputStream(channel.position(spill.position)))) {
          throw new VerificationException(path + " is cut short");
        }
        spill.nextPartition = frames.header().partition();
        if (spill.nextPartition <= partition) {
          frames.writeTo(out);
          spill.position += frames.size();
        }
      }
    }
  }

  @Override
  public void close() throws IOException {
    channel.close();
    Files.deleteIfExists(path);
  }
}
