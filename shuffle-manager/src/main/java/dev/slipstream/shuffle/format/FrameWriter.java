package dev.slipstream.shuffle.format;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.spark.util.ByteBufferInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes the frames of one shuffle: it compresses, encrypts, and then checksums. Not thread-safe.
 */
public final class FrameWriter {
  /** To save less than one byte in so many is not worth a reader's time. */
  private static final int LEAST_GAIN = 32;

  private static final int SAMPLE_BYTES = 2048;

  /** A sample misses what repeats at a distance, so whole frames are still tried now and then. */
  private static final int MAX_FRAMES_SKIPPED = 7;

  private final int salt;
  private final @Nullable FrameCodec codec;
  private final @Nullable FrameCipher cipher;
  private byte[] plain = new byte[0];
  private byte[] compressed = new byte[0];
  private byte[] encrypted = new byte[0];
  private int skipsLeft;

  FrameWriter(int salt, @Nullable FrameCodec codec, @Nullable FrameCipher cipher) {
    this.salt = salt;
    this.codec = codec;
    this.cipher = cipher;
  }

  /**
   * Writes the next {@code length} bytes of the records as one frame, and returns its size.
   *
   * @param compress whether to do so where it pays
   */
  public int write(
      FrameHeader header, InputStream records, int length, boolean compress, OutputStream out)
      throws IOException {
    plain = FrameFormat.withRoom(plain, length);
    if (records.readNBytes(plain, FrameHeader.BYTES, length) < length) {
      throw new EOFException("the records end inside " + header);
    }
    int stored = compress && codec != null && length > 0 ? compress(codec, length) : length;
    boolean isCompressed = stored < length;
    byte[] frame = isCompressed ? compressed : plain;
    if (cipher != null) {
      encrypted = FrameFormat.withRoom(encrypted, stored + FrameCipher.OVERHEAD_BYTES);
      stored = cipher.encrypt(frame, stored, encrypted);
      frame = encrypted;
    }
    ByteBuffer fields = FrameHeader.fields(frame);
    header.write(fields, stored, length, isCompressed);
    fields.putInt(FrameHeader.CHECKSUM, FrameFormat.checksum(frame, stored, salt));
    out.write(frame, 0, FrameHeader.BYTES + stored);
    return FrameHeader.BYTES + stored;
  }

  /** Writes the reader's frame again, and compresses it if that is still to be done. */
  public void rewrite(FrameReader frame, OutputStream out) throws IOException {
    if (codec == null || cipher != null || frame.isCompressed()) {
      frame.writeTo(out);
    } else {
      ByteBuffer records = frame.records();
      write(frame.header(), new ByteBufferInputStream(records), records.remaining(), true, out);
    }
  }

  /** Returns the compressed length, or the plain one if the frame is to stay as it is. */
  private int compress(FrameCodec with, int length) throws IOException {
    compressed = FrameFormat.withRoom(compressed, FrameCodec.roomFor(length));
    if (skipsLeft > 0
        && length > 2 * SAMPLE_BYTES
        && !pays(with.compress(plain, SAMPLE_BYTES, compressed), SAMPLE_BYTES)) {
      skipsLeft--;
      return length;
    }
    int shorter = with.compress(plain, length, compressed);
    skipsLeft = pays(shorter, length) ? 0 : MAX_FRAMES_SKIPPED;
    return skipsLeft == 0 ? shorter : length;
  }

  private static boolean pays(int compressedBytes, int plainBytes) {
    return compressedBytes < plainBytes - plainBytes / LEAST_GAIN;
  }
}
