package dev.slipstream.shuffle.store.files;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.Outputs;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.reflect.ClassTag;

class ShuffleFileReaderTest {
  private final Random random = new Random(1);
  private final ShuffleFileWriter files = LocalSpark.files("none");
  private final ShuffleFileReader checked = LocalSpark.checkedFiles(files);

  private MapOutputId write(byte[][] blocks) throws IOException {
    MapOutputId id = LocalSpark.newId();
    files.write(id, blocks.length, (partition, out) -> out.write(blocks[partition]));
    return id;
  }

  private byte[] open(BlockRange blocks) throws IOException {
    try (InputStream in = checked.open(blocks, Option.empty()).encoded()) {
      return in.readAllBytes();
    }
  }

  private static File fileOf(MapOutputId id, String kind) {
    return LocalSpark.filesOf(id).stream()
        .filter(file -> file.getName().contains(kind))
        .findAny()
        .orElseThrow();
  }

  private static byte[] joined(byte[][] blocks, BlockRange range) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    Arrays.stream(blocks, range.start(), range.end()).forEach(all::writeBytes);
    return all.toByteArray();
  }

  @ParameterizedTest
  @ValueSource(strings = {".data", ".index", ".checksum"})
  void damageIsRefusedOrLiesOutsideWhatIsRead(String kind) throws IOException {
    int refused = 0;
    for (int round = 0; round < 150; round++) {
      byte[][] blocks = Outputs.blocks(random, 40, 0, round % 30 == 0 ? 2 << 20 : 7, 300);
      MapOutputId id = write(blocks);
      Path file = fileOf(id, kind).toPath();
      byte[] bytes = Files.readAllBytes(file);
      bytes[random.nextInt(bytes.length)] ^= (byte) (1 << random.nextInt(8));
      Files.write(
          file, round % 5 == 0 ? Arrays.copyOf(bytes, random.nextInt(bytes.length)) : bytes);
      int start = random.nextInt(4);
      BlockRange range = new BlockRange(id, start, Math.min(4, start + 2 + random.nextInt(3)));
      try {
        byte[] read = round % 2 == 0 ? open(range) : LocalSpark.decode(files, checked.serve(range));
        // Spark's fetch refuses an empty reply.
        if (read.length > 0 || round % 2 == 0) {
          assertThat(read).isEqualTo(joined(blocks, range));
        }
      } catch (IOException e) {
        refused++;
      }
      LocalSpark.RESOLVER.removeDataByMap(id.shuffleId(), id.mapId());
    }
    assertThat(refused).isBetween(50, 149);
  }

  @Test
  void aMigratedFileHasNoChecksumsAndIsRead() throws IOException {
    byte[][] blocks = Outputs.blocks(random, 10, 20);
    MapOutputId id = write(blocks);
    Files.delete(fileOf(id, ".checksum").toPath());
    assertThat(open(new BlockRange(id, 1, 2))).isEqualTo(blocks[1]);
  }

  @Test
  void aFailedWriteLeavesNoFile() {
    MapOutputId id = LocalSpark.newId();
    assertThatThrownBy(
            () ->
                files.write(
                    id,
                    2,
                    (partition, out) -> {
                      throw new IOException("disk full");
                    }))
        .hasMessage("disk full");
    assertThat(LocalSpark.filesOf(id)).isEmpty();
  }

  /** An executor with no arena has Spark's own writers: bypass, serialized and sorting. */
  @ParameterizedTest
  @CsvSource({"5, false", "201, true", "201, false"})
  void filesOfSparksOwnWritersPass(int partitions, boolean kryo) throws IOException {
    SparkConf conf = LocalSpark.CONTEXT.getConf();
    JavaPairRDD<Integer, Integer> records =
        LocalSpark.CONTEXT
            .parallelize(IntStream.range(0, 5000).boxed().toList(), 1)
            .mapToPair(key -> new Tuple2<>(key, key));
    ClassTag<Integer> tag = ClassTag.apply(Integer.class);
    var shuffled =
        new ShuffledRDD<Integer, Integer, Integer>(
                records.map(pair -> (Product2<Integer, Integer>) pair).rdd(),
                new HashPartitioner(partitions),
                tag,
                tag,
                tag)
            .setSerializer(kryo ? new KryoSerializer(conf) : new JavaSerializer(conf));
    shuffled.first();
    int shuffleId = ((ShuffleDependency<?, ?, ?>) shuffled.dependencies().head()).shuffleId();
    var listed =
        LocalSpark.CONTEXT
            .env()
            .mapOutputTracker()
            .getMapSizesByExecutorId(shuffleId, 0)
            .next()
            ._2()
            .head();
    MapOutputId id = BlockRange.of(listed._1()).output();
    assertThat(open(new BlockRange(id, 0, partitions))).hasSize((int) fileOf(id, ".data").length());
    assertThat(fileOf(id, ".checksum")).isNotEmpty();
  }
}
