package dev.slipstream.shuffle.read;

import java.io.BufferedInputStream;
import java.io.IOException;

/**
 * A cursor's current block, for a serializer. Which stream stock Spark hands over depends on the
 * codec and on where the block lies, so this one does all that any of those does: {@code available}
 * is zero only at the end, reads and skips are short only there, and {@code mark} works.
 */
final class BlockStream extends BufferedInputStream {
  BlockStream(BlockCursor cursor) {
    super(cursor);
  }

  @Override
  public synchronized long skip(long bytes) throws IOException {
    long skipped = 0;
    while (skipped < bytes && available() > 0) {
      skipped += super.skip(bytes - skipped);
    }
    return skipped;
  }
}
