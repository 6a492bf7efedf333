package dev.slipstream.shuffle.read.sort;

import static dev.slipstream.shuffle.LocalSpark.squeeze;
import static dev.slipstream.shuffle.LocalSpark.takeAllMemory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.shuffle.LocalSpark;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import java.io.File;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.commons.io.output.BrokenOutputStream;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.io.CompressionCodec;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.SparkOutOfMemoryError;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;

class SpillableSortedIteratorTest {
  @AfterEach
  void leavesNoFile() {
    assertThat(spillFiles()).isEmpty();
  }

  private static List<File> spillFiles() {
    return ScalaCollections.toList(
            LocalSpark.CONTEXT.env().blockManager().diskBlockManager().getAllFiles())
        .stream()
        .filter(file -> file.getName().startsWith("temp_shuffle_"))
        .toList();
  }

  private static void inTask(VoidFunction<TaskContext> test) {
    LocalSpark.CONTEXT.parallelize(List.of(0), 1).foreach(unused -> test.call(TaskContext.get()));
  }

  private static List<Product2<Integer, Object>> records(Random random, int count) {
    return IntStream.range(0, count)
        .<Product2<Integer, Object>>mapToObj(index -> new Tuple2<>(random.nextInt(500), index))
        .toList();
  }

  private static List<Product2<Integer, Object>> stablySorted(
      List<Product2<Integer, Object>> records) {
    return records.stream().sorted(Comparator.comparing(Product2::_1)).toList();
  }

  private static Presorter<Integer, Object> presorter(
      TaskContext task, List<Product2<Integer, Object>> records, long maxBytes) {
    return new Presorter<>(
        ScalaCollections.iterator(records), Comparator.naturalOrder(), task, maxBytes);
  }

  private static SpillableSortedIterator<Integer, Object> takeOver(
      TaskContext task, Presorter<Integer, Object> presorter, String serializer, String codec) {
    SparkConf conf = LocalSpark.CONTEXT.getConf();
    Serializer chosen =
        serializer.equals("kryo") ? new KryoSerializer(conf) : new JavaSerializer(conf);
    return SpillableSortedIterator.takeOver(presorter, 0, task, chosen, Frames.streams(codec));
  }

  private static SpillableSortedIterator<Integer, Object> sort(
      TaskContext task, List<Product2<Integer, Object>> records, String serializer, String codec) {
    return takeOver(task, presorter(task, records, Long.MAX_VALUE), serializer, codec);
  }

  private static List<Product2<Integer, Object>> take(
      Iterator<Product2<Integer, Object>> records, int most) {
    List<Product2<Integer, Object>> taken = new ArrayList<>();
    while (taken.size() < most && records.hasNext()) {
      taken.add(records.next());
    }
    return taken;
  }

  private static long heldBytes(TaskContext task) {
    return task.taskMemoryManager().getMemoryConsumptionForThisTask();
  }

  @Test
  void holdsItsMemoryUntilTheLastRecordIsRead() {
    inTask(
        task -> {
          var records = records(new Random(1), 50_000);
          var sorted = sort(task, records, "kryo", "lz4");
          var read = take(sorted, records.size() - 1);
          assertThat(heldBytes(task))
              .isGreaterThan(32L * records.size())
              .isEqualTo(task.taskMetrics().peakExecutionMemory());
          read.add(sorted.next());

          assertThat(sorted.hasNext()).isFalse();
          assertThat(read).isEqualTo(stablySorted(records));
          assertThat(heldBytes(task)).isZero();
          assertThat(task.taskMetrics().diskBytesSpilled()).isZero();
        });
  }

  @ParameterizedTest
  @CsvSource({"kryo, lz4", "kryo, none", "java, zstd"})
  void movingToAFileAtAnyRecordChangesNothing(String serializer, String codec) {
    inTask(
        task -> {
          Random random = new Random(2);
          for (int round = 0; round < 30; round++) {
            var records = records(random, 1 + random.nextInt(1 << (round % 15)));
            var sorted = sort(task, records, serializer, codec);
            var read = take(sorted, random.nextInt(records.size()));
            squeeze(task);
            assertThat(heldBytes(task)).isZero();
            assertThat(spillFiles()).hasSize(1);
            squeeze(task);
            read.addAll(take(sorted, Integer.MAX_VALUE));

            assertThat(read).isEqualTo(stablySorted(records));
            assertThat(spillFiles()).isEmpty();
          }
          assertThat(task.taskMetrics().diskBytesSpilled()).isPositive();
        });
  }

  @Test
  void anotherThreadMayAskForTheMemoryWhileItIsRead() {
    inTask(
        task -> {
          var records = records(new Random(3), 30_000);
          for (int round = 0; round < 20; round++) {
            var sorted = sort(task, records, "kryo", "lz4");
            var other = CompletableFuture.runAsync(() -> squeeze(task));
            assertThat(take(sorted, Integer.MAX_VALUE)).isEqualTo(stablySorted(records));
            other.join();
          }
        });
  }

  @Test
  void whatDoesNotFitIsLeftWholeForSparksSorter() {
    inTask(
        task -> {
          var records = records(new Random(4), 50_000);
          var tooLong = presorter(task, records, 100_000);
          assertThat(takeOver(task, tooLong, "kryo", "lz4")).isNull();
          assertThat(stablySorted(take(tooLong, Integer.MAX_VALUE)))
              .isEqualTo(stablySorted(records));

          MemoryConsumer greedy = takeAllMemory(task);
          var few = records.subList(0, 5);
          var refused = presorter(task, few, Long.MAX_VALUE);
          assertThat(takeOver(task, refused, "kryo", "lz4")).isNull();
          assertThat(take(refused, Integer.MAX_VALUE)).isEqualTo(stablySorted(few));
          greedy.freeMemory(greedy.getUsed());
        });
  }

  @Test
  void sparksSorterKeepsSharedObjectsFewRecordsAndAUsersThreshold() {
    SparkConf conf = LocalSpark.CONTEXT.getConf();
    var kryo = ShuffleSerializer.of(new KryoSerializer(conf));
    assertThat(SpillableSortedIterator.suits(conf, kryo)).isTrue();
    assertThat(SpillableSortedIterator.suits(conf, ShuffleSerializer.of(new JavaSerializer(conf))))
        .isFalse();
    conf.set("spark.shuffle.spill.numElementsForceSpillThreshold", "500");
    assertThat(SpillableSortedIterator.suits(conf, kryo)).isFalse();

    inTask(
        task -> {
          var few = presorter(task, records(new Random(7), 1000), Long.MAX_VALUE);
          var encoding = Frames.streams("lz4");
          var serializer = LocalSpark.CONTEXT.env().serializer();
          assertThat(
                  SpillableSortedIterator.takeOver(
                      few, SpillableSortedIterator.MIN_BYTES, task, serializer, encoding))
              .isNull();
          few.release();
        });
  }

  @Test
  void aTaskThatStopsEarlyLeavesNoFile() {
    inTask(
        task -> {
          sort(task, records(new Random(5), 100), "kryo", "lz4").next();
          squeeze(task);
          assertThat(spillFiles()).hasSize(1);
        });
  }

  @Test
  void aFileThatIsCutShortIsAnErrorAndNotFewerRecords() {
    inTask(
        task -> {
          var sorted = sort(task, records(new Random(6), 100_000), "kryo", "none");
          squeeze(task);
          try (RandomAccessFile file = new RandomAccessFile(spillFiles().get(0), "rw")) {
            file.setLength(file.length() / 2);
          }
          assertThatThrownBy(() -> take(sorted, Integer.MAX_VALUE))
              .hasMessageContaining("sorted records are missing");
        });
  }

  @Test
  void afterAFailedWriteNoRecordIsSkipped() {
    inTask(
        task -> {
          var sorted = sort(task, records(new Random(8), 3), "java", FullDiskCodec.class.getName());
          assertThatThrownBy(() -> squeeze(task)).isInstanceOf(SparkOutOfMemoryError.class);
          assertThatThrownBy(sorted::next).hasMessageContaining("3 sorted records are missing");
        });
  }

  /** Fails as a write to a full disk would. */
  public record FullDiskCodec(SparkConf conf) implements CompressionCodec {
    @Override
    public OutputStream compressedOutputStream(OutputStream out) {
      return new BrokenOutputStream();
    }

    @Override
    public InputStream compressedInputStream(InputStream in) {
      return in;
    }
  }
}
