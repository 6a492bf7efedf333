package dev.slipstream.shuffle.store;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.util.zip.CheckedOutputStream;
import java.util.zip.Checksum;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.api.ShuffleMapOutputWriter;
import org.apache.spark.shuffle.checksum.ShuffleChecksumSupport;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleMapOutputWriter;

/** Writes map output as Spark's own data, index and checksum files. Any thread may use it. */
public final class ShuffleFiles implements ShuffleChecksumSupport {
  /** A map output's blocks in Spark's encoding. */
  @FunctionalInterface
  public interface Blocks {
    void writeTo(int partition, OutputStream out) throws IOException;
  }

  private final SparkConf conf;
  private final IndexShuffleBlockResolver resolver;
  private final BlockEncoding encoding;

  public ShuffleFiles(SparkConf conf, IndexShuffleBlockResolver resolver, BlockEncoding encoding) {
    this.conf = conf;
    this.resolver = resolver;
    this.encoding = encoding;
  }

  public BlockEncoding encoding() {
    return encoding;
  }

  /** Names a file, beside the output's own, that the caller will delete. */
  public File scratchFile(OutputId id) {
    return resolver.createTempFile(resolver.getDataFile(id.shuffleId(), id.mapId()));
  }

  /** Returns the length of each block in the file. */
  public long[] write(OutputId id, int numPartitions, Blocks blocks) throws IOException {
    ShuffleMapOutputWriter writer =
        new LocalDiskShuffleMapOutputWriter(
            id.shuffleId(), id.mapId(), numPartitions, resolver, conf);
    try {
      Checksum[] checksums = createPartitionChecksums(numPartitions, conf);
      for (int partition = 0; partition < numPartitions; partition++) {
        try (OutputStream file = writer.getPartitionWriter(partition).openStream()) {
          blocks.writeTo(
              partition,
              checksums.length == 0 ? file : new CheckedOutputStream(file, checksums[partition]));
        }
      }
      return writer.commitAllPartitions(getChecksumValues(checksums)).getPartitionLengths();
    } catch (Throwable e) {
      try {
        writer.abort(e);
      } catch (IOException suppressed) {
        e.addSuppressed(suppressed);
      }
      throw e;
    }
  }
}
