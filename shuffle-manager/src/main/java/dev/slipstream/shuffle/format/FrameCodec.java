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

/**
 * Compresses the contents of one frame with the user's codec. In each array they lie behind the
 * room for a header. Any thread may use it.
 */
sealed interface FrameCodec {
  int START = FrameHeader.BYTES;

  /** The room that {@link #compress} needs for its result. */
  static int roomFor(int length) {
    return length + length / 128 + 64;
  }

  /** Returns the compressed length. If that is no gain, the bytes may be missing. */
  int compress(byte[] from, int length, byte[] into) throws IOException;

  /** Returns how many bytes there were, up to {@code maxLength}. */
  int decompress(byte[] from, int length, byte[] into, int maxLength) throws IOException;

  /** Spark's default. Its streams would add buffers, a copy and a checksum for each frame. */
  final class Lz4Blocks implements FrameCodec {
    @Override
    public int compress(byte[] from, int length, byte[] into) {
      return Library.LZ4.fastCompressor().compress(from, START, length, into, START);
    }

    @Override
    public int decompress(byte[] from, int length, byte[] into, int maxLength) throws IOException {
      try {
        return Library.LZ4
            .safeDecompressor()
            .decompress(from, START, length, into, START, maxLength);
      } catch (LZ4Exception e) {
        throw new IOException(e);
      }
    }

    /** Loaded with the first frame, since that takes a tenth of a second. */
    private static final class Library {
      static final LZ4Factory LZ4 = LZ4Factory.fastestInstance();
    }
  }

  /** Any other codec, with one stream for each frame. */
  record SparkStreams(SerializerManager streams) implements FrameCodec {
    private static final BlockId ANY_SHUFFLE_BLOCK = new ShuffleBlockId(0, 0, 0);

    @Override
    public int compress(byte[] from, int length, byte[] into) throws IOException {
      ByteBufferOutputStream compressed = new ByteBufferOutputStream(length / 2);
      try (compressed;
          OutputStream encoder = streams.wrapForCompression(ANY_SHUFFLE_BLOCK, compressed)) {
        encoder.write(from, START, length);
        // As in stock Spark, the codec is flushed before it is closed.
        encoder.flush();
      }
      if (compressed.size() < length) {
        compressed.toByteBuffer().get(into, START, compressed.size());
      }
      return compressed.size();
    }

    @Override
    public int decompress(byte[] from, int length, byte[] into, int maxLength) throws IOException {
      InputStream compressed = new ByteArrayInputStream(from, START, length);
      try (InputStream decoder = streams.wrapForCompression(ANY_SHUFFLE_BLOCK, compressed)) {
        return decoder.readNBytes(into, START, maxLength);
      }
    }
  }
}
