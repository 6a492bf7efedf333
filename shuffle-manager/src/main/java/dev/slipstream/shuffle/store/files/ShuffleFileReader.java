package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import scala.Option;

/**
 * Finds blocks in Spark's shuffle files, without reading them. Any thread may use it.
 *
 * @param resolver one that looks only in files
 */
public record ShuffleFileReader(
    IndexShuffleBlockResolver resolver, ShuffleIndexCache indexes, TransportConf wire) {
  public boolean exist(MapOutputId output, Option<String[]> dirs) {
    return indexes.get(output) != null
        || resolver.getDataFile(output.shuffleId(), output.mapId(), dirs).exists();
  }

  /** Looks in an executor's folders, or with none in this one's. */
  public ManagedBuffer locate(BlockRange blocks, Option<String[]> dirs) throws IOException {
    FileSegmentManagedBuffer segment = find(blocks, dirs);
    // Sending what is not there would end a connection that other tasks share.
    if (segment.size() < 0
        || segment.getOffset() < 0
        || (segment.size() > 0
            && Files.size(segment.getFile().toPath()) - segment.getOffset() < segment.size())) {
      throw new VerificationException(segment.getFile() + " lacks bytes that its index lists");
    }
    return segment;
  }

  private FileSegmentManagedBuffer find(BlockRange blocks, Option<String[]> dirs) {
    ShuffleIndexCache.CachedIndex index = indexes.get(blocks.output());
    if (index == null) {
      return (FileSegmentManagedBuffer) resolver.getBlockData(blocks.id(), dirs);
    }
    long start = index.offsets()[blocks.start()];
    return new FileSegmentManagedBuffer(
        wire, index.data(), start, index.offsets()[blocks.end()] - start);
  }
}
