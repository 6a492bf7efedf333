package dev.slipstream.shuffle.write;

import java.io.InputStream;
import java.util.List;
import org.apache.spark.unsafe.Platform;

/** The contents of a {@link StagingBuffer} at one moment, good until its array is written again. */
@SuppressWarnings("ArrayRecordComponent") // They are never compared, and too large to copy.
record StagedPages(byte[] buffer, int payloadBytes, int[] firstPages, int[] lengths) {
  long indexBytes() {
    return 2L * Integer.BYTES * lengths.length;
  }

  /** One partition's records, from one part after the other. */
  static InputStream open(List<StagedPages> parts, int partition) {
    return new PageChain(parts, partition);
  }

  private static final class PageChain extends InputStream {
    private final List<StagedPages> parts;
    private final int partition;
    private int partIndex = -1;
    private int cursor;
    private int leftInPage;
    private int leftInPart;

    PageChain(List<StagedPages> parts, int partition) {
      this.parts = parts;
      this.partition = partition;
    }

    @Override
    public int read() {
      return step(1) < 0 ? -1 : Byte.toUnsignedInt(parts.get(partIndex).buffer[cursor - 1]);
    }

    @Override
    public int read(byte[] into, int offset, int length) {
      int count = step(length);
      if (count > 0) {
        System.arraycopy(parts.get(partIndex).buffer, cursor - count, into, offset, count);
      }
      return count;
    }

    @Override
    public long skip(long bytes) {
      return Math.max(0, step((int) Math.min(bytes, Integer.MAX_VALUE)));
    }

    /** Moves past up to so many bytes of one page, and returns how many, or -1 at the end. */
    private int step(int most) {
      while (leftInPart == 0) {
        if (partIndex + 1 == parts.size()) {
          return -1;
        }
        StagedPages part = parts.get(++partIndex);
        cursor = part.firstPages[partition];
        leftInPart = part.lengths[partition];
        leftInPage = part.payloadBytes;
      }
      if (leftInPage == 0) {
        StagedPages part = parts.get(partIndex);
        cursor = Platform.getInt(part.buffer, (long) Platform.BYTE_ARRAY_OFFSET + cursor);
        leftInPage = part.payloadBytes;
      }
      int count = Math.min(most, Math.min(leftInPage, leftInPart));
      cursor += count;
      leftInPage -= count;
      leftInPart -= count;
      return count;
    }
  }
}
