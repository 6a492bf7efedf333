package dev.slipstream.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.SerializerManager;
import scala.Option;

/** Makes and reads frames, with no Spark context. */
public final class Frames {
  /** Its uncompressed frames are those of any format with no encryption. */
  public static final FrameFormat DEFAULT =
      new FrameFormat(new SparkConf(false), null, Option.empty());

  private static final String ENCRYPTED = "+aes";

  private Frames() {}

  /** Takes one of Spark's codecs or "none", and perhaps "+aes" after it. */
  public static FrameFormat format(String codec) {
    return new FrameFormat(conf(codec), streams(codec), key(codec));
  }

  public static SerializerManager streams(String codec) {
    return new SerializerManager(new JavaSerializer(conf(codec)), conf(codec), key(codec));
  }

  private static SparkConf conf(String codec) {
    return codec.startsWith("none")
        ? new SparkConf(false).set("spark.shuffle.compress", "false")
        : new SparkConf(false).set("spark.io.compression.codec", codec.replace(ENCRYPTED, ""));
  }

  private static Option<byte[]> key(String codec) {
    return Option.apply(
        codec.endsWith(ENCRYPTED) ? "sixteen byte key".getBytes(StandardCharsets.UTF_8) : null);
  }

  public static byte[] frame(
      FrameWriter writer, FrameHeader header, byte[] records, boolean compress) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    assertThatCode(
            () ->
                writer.write(
                    header, new ByteArrayInputStream(records), records.length, compress, out))
        .doesNotThrowAnyException();
    return out.toByteArray();
  }

  /** A block as at least so many uncompressed frames, unless it is empty. */
  public static List<byte[]> ofBlock(MapOutputId id, int partition, byte[] block, int least) {
    FrameWriter writer = DEFAULT.writer(id.shuffleId());
    int count =
        block.length == 0 ? 0 : Math.max(least, block.length / DEFAULT.recordBytesPerFrame() + 1);
    return IntStream.range(0, count)
        .mapToObj(
            index ->
                frame(
                    writer,
                    new FrameHeader(
                        id.mapId(), (int) id.mapId(), partition, index, index == count - 1),
                    Arrays.copyOfRange(
                        block,
                        (int) ((long) block.length * index / count),
                        (int) (block.length * (index + 1L) / count)),
                    false))
        .toList();
  }

  public static byte[] joined(List<byte[]> parts) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    parts.forEach(all::writeBytes);
    return all.toByteArray();
  }

  /** The records of blocks, each of which must be whole and in order. Closes the stream. */
  public static byte[] records(FrameFormat format, MapOutputId id, InputStream frames)
      throws IOException {
    FrameReader reader = format.reader(id.shuffleId());
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    FrameHeader before = null;
    try (frames) {
      while (reader.next(frames)) {
        assertThat(reader.header().follows(before))
            .as("%s after %s", reader.header(), before)
            .isTrue();
        before = reader.header();
        ByteBuffer records = reader.records();
        all.write(records.array(), records.arrayOffset() + records.position(), records.remaining());
      }
    }
    assertThat(before == null || before.last()).as("the block ends").isTrue();
    return all.toByteArray();
  }
}
