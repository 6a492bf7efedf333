package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Reads the frames of one shuffle, and holds one at a time. Nothing in a frame is believed or
 * decoded before its checksum has passed. Not thread-safe.
 */
public final class FrameReader {
  private static final int MAX_STORED_BYTES =
      FrameFormat.MAX_RECORD_BYTES + FrameCipher.OVERHEAD_BYTES;

  private final int salt;
  private final @Nullable FrameCodec codec;
  private final @Nullable FrameCipher cipher;
  private byte[] frame = new byte[FrameHeader.BYTES];
  private ByteBuffer fields = FrameHeader.fields(frame);
  private byte[] decrypted = new byte[0];
  private byte[] decompressed = new byte[0];

  FrameReader(int salt, @Nullable FrameCodec codec, @Nullable FrameCipher cipher) {
    this.salt = salt;
    this.codec = codec;
    this.cipher = cipher;
  }

  /** Reads and verifies a frame; false if the stream ends where one would begin. */
  public boolean next(InputStream in) throws IOException {
    int headerBytes = in.readNBytes(frame, 0, FrameHeader.BYTES);
    if (headerBytes == 0) {
      return false;
    }
    int stored = fields.getInt(FrameHeader.STORED_BYTES);
    int recordBytes = fields.getInt(FrameHeader.RECORD_BYTES);
    if (headerBytes < FrameHeader.BYTES
        || stored < 0
        || stored > MAX_STORED_BYTES
        || recordBytes < 0
        || recordBytes > FrameFormat.MAX_RECORD_BYTES) {
      throw new VerificationException("a frame's header is cut short or damaged");
    }
    frame = FrameFormat.withRoom(frame, stored);
    fields = FrameHeader.fields(frame);
    if (in.readNBytes(frame, FrameHeader.BYTES, stored) < stored) {
      throw new VerificationException("a frame is cut short");
    }
    if (fields.getInt(FrameHeader.CHECKSUM) != FrameFormat.checksum(frame, stored, salt)) {
      throw new VerificationException("a frame fails its checksum");
    }
    return true;
  }

  public FrameHeader header() {
    return FrameHeader.read(fields);
  }

  /** With its header. */
  public int size() {
    return FrameHeader.BYTES + fields.getInt(FrameHeader.STORED_BYTES);
  }

  boolean isCompressed() {
    return FrameHeader.isCompressed(fields);
  }

  /** Writes the frame as it was read. */
  public void writeTo(OutputStream out) throws IOException {
    out.write(frame, 0, size());
  }

  /** Decodes the frame. The result has an array, which the next frame overwrites. */
  public ByteBuffer records() throws IOException {
    byte[] bytes = frame;
    int length = fields.getInt(FrameHeader.STORED_BYTES);
    int expected = fields.getInt(FrameHeader.RECORD_BYTES);
    if (cipher != null) {
      decrypted = FrameFormat.withRoom(decrypted, length);
      length = cipher.decrypt(bytes, length, decrypted);
      bytes = decrypted;
    }
    if (codec != null && isCompressed()) {
      decompressed = FrameFormat.withRoom(decompressed, expected);
      length = codec.decompress(bytes, length, decompressed, expected);
      bytes = decompressed;
    }
    if (length != expected) {
      throw new VerificationException(
          header() + " decodes to " + length + " bytes, not " + expected);
    }
    return ByteBuffer.wrap(bytes, FrameHeader.BYTES, length);
  }
}
