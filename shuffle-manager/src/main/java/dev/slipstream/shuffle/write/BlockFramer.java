package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FrameHeader;
import dev.slipstream.shuffle.format.FrameWriter;
import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.MapOutputId;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Cuts one map output's records into frames, and numbers them from one batch to the next. */
final class BlockFramer {
  private static final int ENDED = -1;

  private final FrameFormat format;
  private final FrameWriter writer;
  private final long mapId;
  private final int mapIndex;
  private final int[] nextSequences;

  BlockFramer(FrameFormat format, MapOutputId id, int mapIndex, int numPartitions) {
    this.format = format;
    this.mapIndex = mapIndex;
    writer = format.writer(id.shuffleId());
    mapId = id.mapId();
    nextSequences = new int[numPartitions];
  }

  /** Records that are stored together. That may fail and be tried again, until {@link #stored}. */
  final class Batch {
    private final List<StagedPages> parts;
    private final int endedBelow;

    /** The blocks of the partitions below {@code endedBelow} get their last frames. */
    Batch(List<StagedPages> parts, int endedBelow) {
      this.parts = parts;
      this.endedBelow = endedBelow;
    }

    int numPartitions() {
      return nextSequences.length;
    }

    long recordBytes(int partition) {
      long bytes = 0;
      for (StagedPages part : parts) {
        bytes += part.lengths()[partition];
      }
      return bytes;
    }

    /** The size of a partition's frames, if none is compressed. */
    long maxBytes(int partition) {
      return recordBytes(partition) + (long) frameCount(partition) * format.overheadBytes();
    }

    /** A block that has begun and gets no more records ends with an empty frame. */
    private int frameCount(int partition) {
      long bytes = recordBytes(partition);
      if (bytes == 0) {
        return partition < endedBelow && nextSequences[partition] > 0 ? 1 : 0;
      }
      return (int) ((bytes - 1) / format.recordBytesPerFrame() + 1);
    }

    FramedBlocks frames(boolean compress) {
      return (partition, out) -> {
        int count = frameCount(partition);
        long left = recordBytes(partition);
        InputStream records = StagedPages.open(parts, partition);
        for (int index = 0; index < count; index++) {
          int length = (int) Math.min(left, format.recordBytesPerFrame());
          boolean last = index == count - 1 && partition < endedBelow;
          int sequence = nextSequences[partition] + index;
          FrameHeader header = new FrameHeader(mapId, mapIndex, partition, sequence, last);
          writer.write(header, records, length, compress, out);
          left -= length;
        }
      };
    }

    /** By partition, about what compressing would save. Null if that is too much to go without. */
    long @Nullable [] estimateSavings() throws IOException {
      long[] bytes = CompressedSizeEstimator.of(this, mapIndex, format.recordBytesPerFrame());
      for (int partition = 0; partition < bytes.length; partition++) {
        if (maxBytes(partition) > FrameFormat.MAX_RAW_RATIO * bytes[partition]) {
          return null;
        }
        bytes[partition] = maxBytes(partition) - bytes[partition];
      }
      return bytes;
    }

    /** What compressing leaves of the frame that holds a byte of a partition, from 0 to 1. */
    double compressionAt(int partition, long position) throws IOException {
      long start = position - position % format.recordBytesPerFrame();
      int length = (int) Math.min(recordBytes(partition) - start, format.recordBytesPerFrame());
      InputStream records = StagedPages.open(parts, partition);
      records.skipNBytes(start);
      FrameHeader header = new FrameHeader(mapId, mapIndex, partition, 0, false);
      double size = writer.write(header, records, length, true, OutputStream.nullOutputStream());
      return size / (length + format.overheadBytes());
    }

    void stored() {
      for (int each = 0; each < nextSequences.length; each++) {
        nextSequences[each] = each < endedBelow ? ENDED : nextSequences[each] + frameCount(each);
      }
    }
  }
}
