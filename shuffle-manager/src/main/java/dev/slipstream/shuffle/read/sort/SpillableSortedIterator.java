package dev.slipstream.shuffle.read.sort;

import dev.slipstream.common.compat.OptionalTaskMemory;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Product2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/**
 * All of a reader's records, in order and on the heap, in place of Spark's sorter. As there, they
 * count as execution memory, and those still unread move to a file when the task needs it for
 * something else. Any of the task's threads may ask for that.
 */
public final class SpillableSortedIterator<K, V> extends AbstractIterator<Product2<K, V>> {
  /** Spark's sorter never spills less than this, so it serializes none of those records again. */
  public static final long MIN_BYTES = 5 << 20;

  private static final Logger LOG = LoggerFactory.getLogger(SpillableSortedIterator.class);
  private static final int BUFFER_BYTES = 64 * 1024;
  private static final ClassTag<Object> ANY = ClassTag.Any();

  /** A user who sets one of these wants Spark's sorter to spill at another point. */
  private static final List<String> SPILL_THRESHOLDS =
      List.of(
          "spark.shuffle.spill.initialMemoryThreshold",
          "spark.shuffle.spill.numElementsForceSpillThreshold",
          "spark.shuffle.spill.maxSizeInBytesForSpillThreshold");

  private final TaskContext context;
  private final Serializer serializer;
  private final SerializerManager streams;
  private final OptionalTaskMemory memory;
  private Iterator<? extends Product2<?, ?>> source = none();

  /** Counted, since a deserializer takes a file that is cut short for a whole one. */
  private long unread;

  private @Nullable File file;
  private @Nullable InputStream fileBytes;
  private @Nullable InputStream decoded;

  private SpillableSortedIterator(
      TaskContext context, Serializer serializer, SerializerManager streams) {
    this.context = context;
    this.serializer = serializer;
    this.streams = streams;
    memory =
        new OptionalTaskMemory(context) {
          @Override
          public long spill(long size, MemoryConsumer trigger) throws IOException {
            // As in Spark's sorter, which then has the heap's pool almost to itself.
            boolean mustYield = taskMemoryManager.getTungstenMemoryMode() == MemoryMode.ON_HEAP;
            return mustYield ? moveToFile() : 0;
          }
        };
  }

  /**
   * Records of a serializer that cannot relocate them may share objects. The task could change a
   * key that is still to be merged, and the reader of a file could hold on to all that it has read.
   */
  public static boolean suits(SparkConf conf, ShuffleSerializer serializer) {
    return serializer.relocates() && SPILL_THRESHOLDS.stream().noneMatch(conf::contains);
  }

  /** Takes the presorter's records over if they are all that it will read, and fit in memory. */
  public static <K, V> @Nullable SpillableSortedIterator<K, V> takeOver(
      Presorter<K, V> presorter,
      long minBytes,
      TaskContext context,
      Serializer serializer,
      SerializerManager streams) {
    Presorter.Whole<K, V> whole = presorter.whole();
    if (whole == null || whole.bytes() < minBytes) {
      return null;
    }
    SpillableSortedIterator<K, V> sorted =
        new SpillableSortedIterator<>(context, serializer, streams);
    presorter.release();
    if (sorted.memory.acquireIfFree(whole.bytes()) < whole.bytes()) {
      sorted.close();
      return null;
    }
    sorted.begin(whole);
    context.taskMetrics().incPeakExecutionMemory(whole.bytes());
    context.addTaskCompletionListener((TaskCompletionListener) ended -> sorted.close());
    return sorted;
  }

  private synchronized void begin(Presorter.Whole<K, V> whole) {
    source = whole.records();
    unread = whole.count();
  }

  @Override
  public synchronized boolean hasNext() {
    return unread > 0;
  }

  @Override
  @SuppressWarnings("unchecked") // Those from the file are the same records.
  public synchronized Product2<K, V> next() {
    if (unread == 0) {
      throw new NoSuchElementException();
    }
    if (!source.hasNext()) {
      throw new IllegalStateException(unread + " sorted records are missing from " + file);
    }
    Product2<K, V> record = (Product2<K, V>) source.next();
    if (--unread == 0) {
      // The task's listener holds this object to the end, and a task may open thousands.
      source = none();
      close();
    }
    return record;
  }

  private synchronized long moveToFile() throws IOException {
    if (unread == 0 || memory.getUsed() == 0 || file != null) {
      return 0;
    }
    Iterator<? extends Product2<?, ?>> records = source;
    // After a failure from here on, nothing may be read as if it were the next record.
    source = none();
    var block = SparkEnv.get().blockManager().diskBlockManager().createTempShuffleBlock();
    File target = block._2();
    file = target;
    write(records, block._1(), target);
    fileBytes = new BufferedInputStream(new FileInputStream(target), BUFFER_BYTES);
    decoded = streams.wrapStream(block._1(), fileBytes);
    source = serializer.newInstance().deserializeStream(decoded).asKeyValueIterator();
    context.taskMetrics().incMemoryBytesSpilled(memory.getUsed());
    context.taskMetrics().incDiskBytesSpilled(target.length());
    return memory.release(memory.getUsed());
  }

  private void write(Iterator<? extends Product2<?, ?>> records, BlockId id, File target)
      throws IOException {
    try (OutputStream out = new BufferedOutputStream(new FileOutputStream(target), BUFFER_BYTES);
        SerializationStream stream =
            serializer.newInstance().serializeStream(streams.wrapStream(id, out))) {
      while (records.hasNext()) {
        Product2<?, ?> record = records.next();
        stream.writeKey(record._1(), ANY);
        stream.writeValue(record._2(), ANY);
      }
      stream.flush();
    }
  }

  private static Iterator<Product2<?, ?>> none() {
    return ScalaCollections.iterator(List.of());
  }

  private synchronized void close() {
    memory.release(memory.getUsed());
    JavaUtils.closeQuietly(decoded);
    JavaUtils.closeQuietly(fileBytes);
    if (file != null && !file.delete() && file.exists()) {
      LOG.warn("Cannot delete {}", file);
    }
  }
}
