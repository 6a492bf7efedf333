package dev.slipstream.shuffle.format;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.ByteBufferOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Compresses the contents of one frame with the user's codec. In each array they lie behind the
 * room for a header. Any thread may use it.
 *
 * @param streams null for LZ4, Spark's default, whose streams would add buffers, a copy and a
 *     checksum for each frame
 */
record FrameCodec(@Nullable SerializerManager streams) {
  private static final int START = FrameHeader.BYTES;
  private static final BlockId ANY_SHUFFLE_BLOCK = new ShuffleBlockId(0, 0, 0);

  /** Loaded with the first frame, so that an application that shuffles nothing starts sooner. */
  private static final class Lz4 {
    static final LZ4Factory FACTORY = LZ4Factory.fastestInstance();
  }

  /** The room that {@link #compress} needs for its result. */
  static int roomFor(int length) {
    return length + length / 128 + 64;
  }

  /** Returns the compressed length. If that is no gain, the bytes may be missing. */
  int compress(byte[] from, int length, byte[] into) throws IOException {
    if (streams == null) {
      return Lz4.FACTORY.fastCompressor().compress(from, START, length, into, START);
    }
    ByteBufferOutputStream compressed = new ByteBufferOutputStream(length / 2);
    try (compressed;
        OutputStream encoder = streams.wrapForCompression(ANY_SHUFFLE_BLOCK, compressed)) {
      encoder.write(from, START, length);
      // As in stock Spark, the codec is flushed before it is closed.
      encoder.flush();
    }
    compressed.toByteBuffer().get(into, START, Math.min(length, compressed.size()));
    return compressed.size();
  }

  /** Returns how many bytes there were, up to {@code most}. */
  int decompress(byte[] from, int length, byte[] into, int most) throws IOException {
    if (streams == null) {
      try {
        return Lz4.FACTORY.safeDecompressor().decompress(from, START, length, into, START, most);
      } catch (LZ4Exception e) {
        throw new IOException(e);
      }
    }
    InputStream compressed = new ByteArrayInputStream(from, START, length);
    try (InputStream decoder = streams.wrapForCompression(ANY_SHUFFLE_BLOCK, compressed)) {
      return decoder.readNBytes(into, START, most);
    }
  }
}
