package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.ChunkedInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** The contents of a {@link StagingBuffer} at one moment, good until its array is written again. */
@SuppressWarnings("ArrayRecordComponent") // They are never compared, and too large to copy.
record StagedPages(byte[] buffer, int payloadBytes, int[] firstPages, int[] lengths) {
  /** One partition's records, from one part after the other. */
  static InputStream open(List<StagedPages> parts, int partition) {
    return new ChunkedInputStream() {
      private int index = -1;
      private int page;
      private int left;

      @Override
      protected @Nullable ByteBuffer nextChunk() {
        if (left > 0) {
          long link = (long) Platform.BYTE_ARRAY_OFFSET + page + parts.get(index).payloadBytes;
          page = Platform.getInt(parts.get(index).buffer, link);
        } else if (index + 1 < parts.size()) {
          page = parts.get(++index).firstPages[partition];
          left = parts.get(index).lengths[partition];
        } else {
          return null;
        }
        int length = Math.min(left, parts.get(index).payloadBytes);
        left -= length;
        return ByteBuffer.wrap(parts.get(index).buffer, length > 0 ? page : 0, length);
      }
    };
  }
}
