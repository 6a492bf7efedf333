package dev.slipstream.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;

class FrameFormatTest {
  private static final MapOutputId ID = new MapOutputId(3, 1L << 40);
  private static final FrameHeader WHOLE = new FrameHeader(ID.mapId(), 5, 70_000, 0, true);

  private final Random random = new Random(1);

  private byte[] records(int length, double noise) {
    byte[] bytes = new byte[(int) (length * noise)];
    random.nextBytes(bytes);
    return Arrays.copyOf(bytes, length);
  }

  private static byte[] read(FrameFormat format, byte[] frames) throws IOException {
    return Frames.records(format, ID, new ByteArrayInputStream(frames));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "none",
        "lz4",
        "org.apache.spark.io.LZ4CompressionCodec",
        "ZSTD",
        "snappy",
        "lzf",
        "none+aes",
        "lz4+aes",
        "zstd+aes"
      })
  void anyRecordsComeBackAndNoFrameGrows(String codec) throws IOException {
    FrameFormat format = Frames.format(codec);
    FrameWriter writer = format.writer(ID.shuffleId());
    FrameReader reader = format.reader(ID.shuffleId());
    for (int round = 0; round < 150; round++) {
      int length = Math.min(format.recordBytesPerFrame(), random.nextInt(1 << random.nextInt(20)));
      byte[] records = records(length, random.nextInt(3) / 2.0);
      FrameHeader header =
          new FrameHeader(
              random.nextLong(),
              random.nextInt(),
              random.nextInt(),
              random.nextInt(),
              random.nextBoolean());
      byte[] frame = Frames.frame(writer, header, records, random.nextBoolean());
      assertThat(frame.length).isLessThanOrEqualTo(length + format.overheadBytes());
      assertThat(reader.next(new ByteArrayInputStream(frame))).isTrue();
      assertThat(reader.header()).isEqualTo(header);
      assertThat(reader.records()).isEqualTo(ByteBuffer.wrap(records));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "lz4", "zstd", "lz4+aes"})
  void everyFlippedBitAndEveryCutIsCaught(String codec) {
    FrameFormat format = Frames.format(codec);
    byte[] frame = Frames.frame(format.writer(ID.shuffleId()), WHOLE, records(200, 0.3), true);
    for (int bit = 0; bit < 8 * frame.length; bit++) {
      byte[] flipped = frame.clone();
      flipped[bit / 8] ^= (byte) (1 << (bit % 8));
      assertThatThrownBy(() -> read(format, flipped)).isInstanceOf(VerificationException.class);
    }
    for (int length = 1; length < frame.length; length++) {
      byte[] cut = Arrays.copyOf(frame, length);
      assertThatThrownBy(() -> read(format, cut)).isInstanceOf(VerificationException.class);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"lz4", "lz4+aes"})
  void garbageWithARightChecksumIsAnExceptionOrHasItsStatedLength(String codec) {
    FrameFormat format = Frames.format(codec);
    byte[] frame = Frames.frame(format.writer(ID.shuffleId()), WHOLE, records(300, 0.1), true);
    int salt =
        FrameHeader.fields(frame).getInt(FrameHeader.CHECKSUM)
            ^ FrameFormat.checksum(frame, frame.length - FrameHeader.BYTES, 0);
    int refused = 0;
    for (int round = 0; round < 20_000; round++) {
      byte[] bytes =
          Arrays.copyOf(
              frame, FrameHeader.BYTES + random.nextInt(frame.length - FrameHeader.BYTES + 2));
      ByteBuffer fields =
          FrameHeader.fields(bytes)
              .putInt(FrameHeader.STORED_BYTES, bytes.length - FrameHeader.BYTES);
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      fields.putInt(
          FrameHeader.CHECKSUM,
          FrameFormat.checksum(bytes, bytes.length - FrameHeader.BYTES, salt));
      FrameReader reader = format.reader(ID.shuffleId());
      try {
        assertThat(reader.next(new ByteArrayInputStream(bytes))).isTrue();
        assertThat(reader.records().remaining()).isEqualTo(fields.getInt(FrameHeader.RECORD_BYTES));
      } catch (IOException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(10_000, 19_990);
  }

  @Test
  void aFrameOfAnotherShuffleOrApplicationIsRefused() {
    FrameFormat other =
        new FrameFormat(new SparkConf(false).set("spark.app.id", "other"), null, Option.empty());
    for (FrameWriter writer :
        List.of(Frames.DEFAULT.writer(ID.shuffleId() + 1), other.writer(ID.shuffleId()))) {
      byte[] frame = Frames.frame(writer, WHOLE, records(10, 1), false);
      assertThatThrownBy(() -> read(Frames.DEFAULT, frame)).hasMessageContaining("checksum");
    }
  }

  @Test
  void equalRecordsAreEncryptedDifferentlyAfterCompression() {
    byte[] secret = "a secret ".repeat(1000).getBytes(StandardCharsets.UTF_8);
    FrameWriter writer = Frames.format("lz4+aes").writer(ID.shuffleId());
    byte[] frame = Frames.frame(writer, WHOLE, secret, true);
    assertThat(frame.length).isLessThan(200);
    assertThat(new String(frame, StandardCharsets.ISO_8859_1)).doesNotContain("secret");
    byte[] again = Frames.frame(writer, WHOLE, secret, true);
    assertThat(ByteBuffer.wrap(again, frame.length - 16, 16))
        .isNotEqualTo(ByteBuffer.wrap(frame, frame.length - 16, 16));
  }

  @Test
  void compressionResumesAfterNoiseAlsoForWhatASampleCannotSee() {
    FrameWriter writer = Frames.DEFAULT.writer(ID.shuffleId());
    assertThat(Frames.frame(writer, WHOLE, records(60_000, 1), true))
        .hasSize(60_000 + FrameHeader.BYTES);
    assertThat(Frames.frame(writer, WHOLE, records(60_000, 0), true)).hasSizeLessThan(1000);
    Frames.frame(writer, WHOLE, records(60_000, 1), true);
    byte[] repeatsAtADistance = Frames.joined(Collections.nCopies(10, records(6000, 1)));
    long compressed =
        IntStream.range(0, 100)
            .filter(any -> Frames.frame(writer, WHOLE, repeatsAtADistance, true).length < 10_000)
            .count();
    assertThat(compressed).isEqualTo(93);
  }
}
