package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.CountingOutputStream;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.PartitionedBytes;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.List;
import java.util.zip.CheckedOutputStream;
import java.util.zip.Checksum;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.checksum.ShuffleChecksumSupport;

/** Writes map output as Spark's own data, index and checksum files. Any thread may use it. */
public record ShuffleFileWriter(
    SparkConf conf, IndexShuffleBlockResolver resolver, BlockEncoding encoding)
    implements ShuffleChecksumSupport {
  public static final int BUFFER_BYTES = 64 * 1024;

  /** A map output's blocks in Spark's encoding. */
  @FunctionalInterface
  public interface Blocks {
    void writeTo(int partition, OutputStream out) throws IOException;
  }

  /** Names a file, beside the output's own, that the caller will delete. */
  public File scratchFile(MapOutputId id) {
    return resolver.createTempFile(resolver.getDataFile(id.shuffleId(), id.mapId()));
  }

  /**
   * Returns the length of each block in the file. A failure leaves nothing behind, which Spark's
   * own output writer does not manage on a full disk.
   */
  public long[] write(MapOutputId id, int numPartitions, Blocks blocks) throws IOException {
    Checksum[] checksums = createPartitionChecksums(numPartitions, conf);
    long[] lengths = new long[numPartitions];
    File data = scratchFile(id);
    try {
      try (OutputStream file = new BufferedOutputStream(new FileOutputStream(data), BUFFER_BYTES)) {
        for (int partition = 0; partition < numPartitions; partition++) {
          OutputStream checked =
              checksums.length == 0 ? file : new CheckedOutputStream(file, checksums[partition]);
          CountingOutputStream block = new CountingOutputStream(checked);
          blocks.writeTo(partition, block);
          lengths[partition] = block.count();
        }
      }
      resolver.writeMetadataFileAndCommit(
          id.shuffleId(), id.mapId(), lengths, getChecksumValues(checksums), data);
      return lengths;
    } catch (Throwable e) {
      Files.deleteIfExists(data.toPath());
      resolver.removeDataByMap(id.shuffleId(), id.mapId());
      throw e;
    }
  }

  /** Encodes each block from its parts. */
  public long[] write(MapOutputId id, int numPartitions, List<? extends PartitionedBytes> parts)
      throws IOException {
    return write(id, numPartitions, (partition, out) -> encoding.encode(parts, partition, out));
  }
}
