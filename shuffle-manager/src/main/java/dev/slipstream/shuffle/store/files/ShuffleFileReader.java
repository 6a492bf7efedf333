package dev.slipstream.shuffle.store.files;

import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.zip.Checksum;
import org.apache.spark.SparkConf;
import org.apache.spark.internal.config.package$;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.checksum.ShuffleChecksumHelper;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Reads Spark's shuffle files, and holds them to the checksums that Spark writes beside them and
 * itself reads only after a codec has failed. Any thread may use it.
 */
public final class ShuffleFileReader {
  /** Up to this size, blocks are checked and decoded from one copy. Longer ones are read twice. */
  private static final int MAX_COPY_BYTES = 1 << 20;

  /** Checking a longer reply could hold a network thread until its readers give up. */
  private static final long MAX_CHECKED_REPLY_BYTES = 256 << 20;

  /** Blocks in Spark's encoding, for the caller to close. */
  public record OpenedBlocks(InputStream encoded, long bytes) {}

  private final IndexShuffleBlockResolver resolver;
  private final @Nullable String algorithm;

  /** The resolver must be one that looks only in files. */
  public ShuffleFileReader(
      SparkConf conf, IndexShuffleBlockResolver resolver, BlockEncoding encoding) {
    this.resolver = resolver;
    // Where Spark's own writer encodes its spills anew, it keeps the checksums of the old bytes.
    boolean trusted =
        conf.getBoolean("spark.shuffle.checksum.enabled", true)
            && conf.getBoolean("spark.shuffle.unsafe.fastMergeEnabled", true)
            && encoding.concatenates();
    algorithm = trusted ? conf.get(package$.MODULE$.SHUFFLE_CHECKSUM_ALGORITHM()) : null;
  }

  public boolean exist(MapOutputId output, Option<String[]> dirs) {
    return resolver.getDataFile(output.shuffleId(), output.mapId(), dirs).exists();
  }

  /**
   * Opens blocks that the tracker lists, in an executor's folders.
   *
   * @throws VerificationException if the files are there and damaged
   */
  public OpenedBlocks open(BlockRange blocks, Option<String[]> dirs) throws IOException {
    FileSegmentManagedBuffer segment = locate(blocks, dirs);
    if (segment.size() == 0) {
      throw new VerificationException(
          "the index of " + blocks.output() + " lacks bytes that the tracker lists");
    }
    if (segment.size() > MAX_COPY_BYTES) {
      check(blocks, dirs, segment);
      return new OpenedBlocks(segment.createInputStream(), segment.size());
    }
    byte[] copy = new byte[(int) segment.size()];
    try (DataInputStream in = new DataInputStream(segment.createInputStream())) {
      in.readFully(copy);
    }
    check(blocks, dirs, new ByteArrayInputStream(copy), copy.length);
    return new OpenedBlocks(new ByteArrayInputStream(copy), copy.length);
  }

  /** Finds blocks in this executor's own files, for a reader that cannot see their checksums. */
  public ManagedBuffer serve(BlockRange blocks) throws IOException {
    FileSegmentManagedBuffer segment = locate(blocks, Option.empty());
    if (segment.size() <= MAX_CHECKED_REPLY_BYTES) {
      check(blocks, Option.empty(), segment);
    }
    return segment;
  }

  private FileSegmentManagedBuffer locate(BlockRange blocks, Option<String[]> dirs)
      throws IOException {
    var segment = (FileSegmentManagedBuffer) resolver.getBlockData(blocks.id(), dirs);
    // With no codec to notice, a short file would read as fewer records.
    if (segment.size() < 0
        || segment.getOffset() < 0
        || (segment.size() > 0
            && Files.size(segment.getFile().toPath()) - segment.getOffset() < segment.size())) {
      throw new VerificationException(segment.getFile() + " lacks bytes that its index lists");
    }
    return segment;
  }

  private void check(BlockRange blocks, Option<String[]> dirs, ManagedBuffer segment)
      throws IOException {
    if (algorithm != null && segment.size() > 0) {
      try (InputStream data = segment.createInputStream()) {
        check(blocks, dirs, data, segment.size());
      }
    }
  }

  private void check(BlockRange blocks, Option<String[]> dirs, InputStream data, long bytes)
      throws IOException {
    if (algorithm == null) {
      return;
    }
    MapOutputId id = blocks.output();
    int count = blocks.end() - blocks.start();
    LongBuffer expected;
    try {
      File checksums = resolver.getChecksumFile(id.shuffleId(), id.mapId(), algorithm, dirs);
      expected = read(checksums, blocks.start(), count);
    } catch (NoSuchFileException e) {
      // Decommissioning moves a file without its checksums.
      return;
    }
    LongBuffer offsets =
        count == 1
            ? LongBuffer.wrap(new long[] {0, bytes})
            : read(
                resolver.getIndexFile(id.shuffleId(), id.mapId(), dirs), blocks.start(), count + 1);
    Checksum checksum = ShuffleChecksumHelper.getChecksumByAlgorithm(algorithm);
    byte[] buffer = new byte[(int) Math.min(bytes, ShuffleFileWriter.BUFFER_BYTES)];
    for (int block = 0; block < count; block++) {
      checksum.reset();
      long left = offsets.get(block + 1) - offsets.get(block);
      for (int read = 1; left > 0 && read > 0; left -= read) {
        read = data.readNBytes(buffer, 0, (int) Math.min(left, buffer.length));
        checksum.update(buffer, 0, read);
      }
      if (left != 0 || checksum.getValue() != expected.get(block)) {
        String place = "in the files of " + id + ", partition " + (blocks.start() + block);
        throw new VerificationException(place + " fails its checksum");
      }
    }
  }

  private static LongBuffer read(File file, int first, int count) throws IOException {
    try (FileChannel channel = FileChannel.open(file.toPath())) {
      if (channel.size() < ((long) first + count) * Long.BYTES) {
        throw new VerificationException(file + " is too short");
      }
      ByteBuffer values = ByteBuffer.allocate(count * Long.BYTES);
      JavaUtils.readFully(channel.position((long) first * Long.BYTES), values);
      return values.flip().asLongBuffer();
    }
  }
}
