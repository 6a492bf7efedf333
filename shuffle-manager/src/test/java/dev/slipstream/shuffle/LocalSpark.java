package dev.slipstream.shuffle;

import com.codahale.metrics.MetricRegistry;
import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.Frames;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.store.files.ShuffleIndexCache;
import java.io.File;
import java.io.IOException;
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

  public static final ShuffleFiles FILES = files("lz4");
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

  /** Takes what {@link Frames#format} does. */
  public static ShuffleFiles files(String codec) {
    return files(codec, new ShuffleIndexCache(0));
  }

  public static ShuffleFiles files(String codec, ShuffleIndexCache indexes) {
    return new ShuffleFiles(
        RESOLVER, indexes, Frames.format(codec), SparkBlockTransfers.settings(CONTEXT.getConf()));
  }

  /** A block's records, from where Spark's own resolver finds it in the files. */
  public static byte[] readFile(ShuffleFiles files, MapOutputId id, int partition)
      throws IOException {
    ShuffleBlockId block = new ShuffleBlockId(id.shuffleId(), id.mapId(), partition);
    return Frames.records(
        files.format(), id, RESOLVER.getBlockData(block, Option.empty()).createInputStream());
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
