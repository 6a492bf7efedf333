package dev.slipstream.shuffle.format;

import java.util.Arrays;
import java.util.zip.CRC32C;
import javax.crypto.spec.SecretKeySpec;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec$;
import org.apache.spark.serializer.SerializerManager;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** How an application's frames are compressed, encrypted and checked. Any thread may use it. */
public final class FrameFormat {
  /**
   * A frame is left uncompressed in the arena only if it is at most so many times as large as the
   * tracker is told. A fetch of such frames allows for that.
   */
  public static final int MAX_RAW_RATIO = 8;

  static final int MAX_RECORD_BYTES = 256 * 1024;

  /** Fits the core's cache, and is all that LZ4 and Snappy look back. */
  private static final int USUAL_BYTES = 64 * 1024;

  private final int applicationSalt;
  private final int recordBytesPerFrame;
  private final @Nullable FrameCodec codec;
  private final @Nullable SecretKeySpec key;
  private final String transformation;

  /** The key is Spark's own for IO encryption, if that is on. */
  public FrameFormat(SparkConf conf, SerializerManager streams, Option<byte[]> key) {
    // Spark's fetch does not check whom it asks, and another application has the same block ids.
    applicationSalt = conf.get("spark.app.id", "").hashCode();
    // By name: a user's own codec may be in a jar that only tasks can see.
    String name = CompressionCodec$.MODULE$.getCodecName(conf);
    boolean compresses = conf.getBoolean("spark.shuffle.compress", true);
    codec = compresses ? new FrameCodec(isSparks("lz4", name) ? null : streams) : null;
    recordBytesPerFrame = compresses && isSparks("zstd", name) ? MAX_RECORD_BYTES : USUAL_BYTES;
    this.key = key.isDefined() ? new SecretKeySpec(key.get(), "AES") : null;
    transformation = conf.get("spark.io.crypto.cipher.transformation", "AES/CTR/NoPadding");
  }

  private static boolean isSparks(String codec, String name) {
    return name.matches("(?i)(org.apache.spark.io.)?" + codec + "(CompressionCodec)?");
  }

  public int recordBytesPerFrame() {
    return recordBytesPerFrame;
  }

  /** The most that a frame has beyond its records' bytes. */
  public int overheadBytes() {
    return FrameHeader.BYTES + (key == null ? 0 : FrameCipher.OVERHEAD_BYTES);
  }

  /** Whether a frame that was written uncompressed could be compressed afterwards. */
  public boolean canCompressLater() {
    return codec != null && key == null;
  }

  public FrameWriter writer(int shuffleId) {
    return new FrameWriter(salt(shuffleId), codec, cipher());
  }

  public FrameReader reader(int shuffleId) {
    return new FrameReader(salt(shuffleId), codec, cipher());
  }

  private int salt(int shuffleId) {
    return Long.hashCode(new MapOutputId(shuffleId, applicationSalt).hash());
  }

  private @Nullable FrameCipher cipher() {
    return key == null ? null : new FrameCipher(key, transformation);
  }

  static int checksum(byte[] frame, int storedBytes, int salt) {
    CRC32C crc = new CRC32C();
    crc.update(frame, Integer.BYTES, FrameHeader.BYTES - Integer.BYTES + storedBytes);
    return (int) crc.getValue() ^ salt;
  }

  /** The buffer, or a longer one that begins with the same header, with room for so many bytes. */
  static byte[] withRoom(byte[] frame, int bytes) {
    int length = FrameHeader.BYTES + bytes;
    return frame.length >= length ? frame : Arrays.copyOf(frame, length + length / 8);
  }
}
