package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.apache.commons.io.output.CountingOutputStream;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import scala.Option;

/**
 * Spark's own data and index files, which hold frames and so need no checksum file. Any thread may
 * use this.
 *
 * @param resolver one that looks only in files
 */
public record ShuffleFiles(
    IndexShuffleBlockResolver resolver,
    ShuffleIndexCache indexes,
    FrameFormat format,
    TransportConf wire) {
  public static final int BUFFER_BYTES = 256 * 1024;

  /** Looks in an executor's folders, or with none in this one's. */
  public boolean exist(MapOutputId id, List<String> dirs) {
    return indexes.get(id) != null
        || resolver.getDataFile(id.shuffleId(), id.mapId(), optional(dirs)).exists();
  }

  /** Finds blocks without reading them. */
  public ManagedBuffer locate(BlockRange blocks, List<String> dirs) throws IOException {
    ShuffleIndexCache.CachedIndex index = indexes.get(blocks.output());
    FileSegmentManagedBuffer segment =
        index != null
            ? index.segment(blocks, wire)
            : (FileSegmentManagedBuffer) resolver.getBlockData(blocks.id(), optional(dirs));
    long room = Files.size(segment.getFile().toPath()) - segment.getOffset();
    // Sending what is not there would end a connection that other tasks share.
    if (segment.size() < 0 || segment.getOffset() < 0 || room < segment.size()) {
      throw new VerificationException(segment.getFile() + " lacks bytes that its index lists");
    }
    return segment;
  }

  private static Option<String[]> optional(List<String> dirs) {
    return Option.apply(dirs.isEmpty() ? null : dirs.toArray(String[]::new));
  }

  /** Names a file, beside the output's own, that the caller will delete. */
  public File scratchFile(MapOutputId id) {
    return resolver.createTempFile(resolver.getDataFile(id.shuffleId(), id.mapId()));
  }

  public DataFile create(MapOutputId id, int numPartitions) throws IOException {
    return new DataFile(id, numPartitions);
  }

  /**
   * An output that is being written, by one thread. Closing it before {@link #commit} has returned
   * leaves nothing behind, which Spark's own output writer does not manage on a full disk.
   */
  public final class DataFile implements Closeable {
    private final MapOutputId id;
    private final File scratch;
    private final long[] lengths;
    private final FileOutputStream file;
    private final CountingOutputStream out;

    private DataFile(MapOutputId id, int numPartitions) throws IOException {
      this.id = id;
      scratch = scratchFile(id);
      lengths = new long[numPartitions];
      file = new FileOutputStream(scratch);
      out = new CountingOutputStream(new BufferedOutputStream(file, BUFFER_BYTES));
    }

    /** None of the frames may be of a partition before the last one that has any so far. */
    public void append(FramedBlocks blocks) throws IOException {
      for (int partition = 0; partition < lengths.length; partition++) {
        long before = out.getByteCount();
        blocks.writeTo(partition, out);
        lengths[partition] += out.getByteCount() - before;
      }
    }

    /** Returns the length of each block. */
    public long[] commit() throws IOException {
      out.close();
      try {
        resolver.writeMetadataFileAndCommit(
            id.shuffleId(), id.mapId(), lengths, new long[0], scratch);
      } catch (Throwable e) {
        resolver.removeDataByMap(id.shuffleId(), id.mapId());
        throw e;
      }
      indexes.put(id, resolver.getDataFile(id.shuffleId(), id.mapId()), lengths);
      return lengths;
    }

    @Override
    public void close() throws IOException {
      try (file) {
        Files.deleteIfExists(scratch.toPath());
      }
    }
  }
}
