package dev.slipstream.shuffle;

import com.codahale.metrics.MetricRegistry;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContextImpl;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Option;
import scala.collection.immutable.Map$;
import scala.jdk.javaapi.CollectionConverters;
import scala.math.BigDecimal;

/** One Spark context with the stock shuffle, for all tests that need its files or its memory. */
public final class LocalSpark {
  public static final JavaSparkContext CONTEXT =
      new JavaSparkContext(
          "local[2]",
          "tests",
          new SparkConf(false)
              .set("spark.ui.enabled", "false")
              .set("spark.driver.host", "127.0.0.1"));
  public static final IndexShuffleBlockResolver RESOLVER =
      new IndexShuffleBlockResolver(CONTEXT.getConf());

  private static final AtomicInteger IDS = new AtomicInteger(1_000_000);

  private LocalSpark() {}

  /** An output of a shuffle that no other test uses. */
  public static MapOutputId newId() {
    return new MapOutputId(IDS.incrementAndGet(), 7);
  }

  public static TaskContext newTask() {
    long id = IDS.incrementAndGet();
    TaskMemoryManager memory = new TaskMemoryManager(CONTEXT.env().memoryManager(), id);
    return new TaskContextImpl(
        0,
        0,
        0,
        id,
        0,
        1,
        memory,
        new Properties(),
        null,
        TaskMetrics.empty(),
        BigDecimal.valueOf(1),
        Map$.MODULE$.empty());
  }

  /** An operator that takes all the memory that the task can get, and gives none up. */
  public static MemoryConsumer takeAllMemory(TaskContext task) {
    MemoryConsumer greedy =
        new MemoryConsumer(task.taskMemoryManager(), MemoryMode.ON_HEAP) {
          @Override
          public long spill(long size, MemoryConsumer trigger) {
            return 0;
          }
        };
    greedy.acquireMemory(1L << 40);
    return greedy;
  }

  /** Makes the task's other consumers spill. */
  public static void squeeze(TaskContext task) {
    MemoryConsumer greedy = takeAllMemory(task);
    greedy.freeMemory(greedy.getUsed());
  }

  public static ExecutorCounters newCounters() {
    return new ExecutorCounters(new MetricRegistry());
  }

  /** Takes one of Spark's codecs, or "none". */
  public static ShuffleFileWriter files(String codec) {
    SparkConf conf = CONTEXT.getConf();
    conf.set(
        codec.equals("none") ? "spark.shuffle.compress" : "spark.io.compression.codec",
        codec.equals("none") ? "false" : codec);
    SerializerManager streams =
        new SerializerManager(CONTEXT.env().serializer(), conf, Option.empty());
    return new ShuffleFileWriter(conf, RESOLVER, new BlockEncoding(conf, streams));
  }

  public static ShuffleFileReader checkedFiles(ShuffleFileWriter files) {
    return new ShuffleFileReader(CONTEXT.getConf(), RESOLVER, files.encoding());
  }

  /** A block as Spark's own resolver finds it in the files. */
  public static byte[] readFile(ShuffleFileWriter files, MapOutputId id, int partition)
      throws IOException {
    return decode(
        files,
        RESOLVER.getBlockData(
            new ShuffleBlockId(id.shuffleId(), id.mapId(), partition), Option.empty()));
  }

  public static byte[] decode(ShuffleFileWriter files, ManagedBuffer block) throws IOException {
    if (block.size() == 0) {
      return new byte[0];
    }
    try (InputStream in = files.encoding().decode(block.createInputStream())) {
      return in.readAllBytes();
    }
  }

  /** Scratch files too. */
  public static List<File> filesOf(MapOutputId id) {
    String prefix = "shuffle_" + id.shuffleId() + "_" + id.mapId() + "_";
    return CollectionConverters.asJava(
            CONTEXT.env().blockManager().diskBlockManager().getAllFiles())
        .stream()
        .filter(file -> file.getName().startsWith(prefix))
        .toList();
  }
}
