package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.CountingOutputStream;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;

/**
 * Writes frames as Spark's own data and index files. They need no checksum file. Any thread may use
 * this.
 */
public record ShuffleFileWriter(
    IndexShuffleBlockResolver resolver, ShuffleIndexCache indexes, FrameFormat format) {
  public static final int BUFFER_BYTES = 256 * 1024;

  /** Names a file, beside the output's own, that the caller will delete. */
  public File scratchFile(MapOutputId id) {
    return resolver.createTempFile(resolver.getDataFile(id.shuffleId(), id.mapId()));
  }

  public DataFile create(MapOutputId id, int numPartitions) throws IOException {
    return new DataFile(this, id, numPartitions);
  }

  /**
   * An output that is being written, by one thread. Closing it before {@link #commit} has returned
   * leaves nothing behind, which Spark's own output writer does not manage on a full disk.
   */
  public static final class DataFile implements AutoCloseable {
    private final IndexShuffleBlockResolver resolver;
    private final ShuffleIndexCache indexes;
    private final MapOutputId id;
    private final File scratch;
    private final long[] lengths;
    private final FileOutputStream file;
    private final CountingOutputStream out;

    private DataFile(ShuffleFileWriter files, MapOutputId id, int numPartitions)
        throws IOException {
      this.id = id;
      resolver = files.resolver;
      indexes = files.indexes;
      scratch = files.scratchFile(id);
      lengths = new long[numPartitions];
      file = new FileOutputStream(scratch);
      out = new CountingOutputStream(new BufferedOutputStream(file, BUFFER_BYTES));
    }

    /** None of the frames may be of a partition before the last one that has any so far. */
    public void append(FramedBlocks blocks) throws IOException {
      for (int partition = 0; partition < lengths.length; partition++) {
        long before = out.count();
        blocks.writeTo(partition, out);
        lengths[partition] += out.count() - before;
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
