package dev.slipstream.shuffle.read;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.util.SizeEstimator;
import org.jspecify.annotations.Nullable;
import scala.Product2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/**
 * Hands records on to Spark's sorter in long sorted stretches, which that sorter then only has to
 * check. It sorts small groups while they are still in the core's cache, and merges each stretch's
 * groups in one pass. Equal keys keep their order, so the final order is the one stock Spark gives.
 *
 * <p>A stretch counts as the task's execution memory, and ends when no more is granted. It never
 * spills: the records are on their way to the sorter, which does. For one task's thread.
 */
final class Presorter<K, V> extends AbstractIterator<Product2<K, V>> {
  private static final int FIRST_GROUP_RECORDS = 16;
  private static final int MAX_GROUP_RECORDS = 8192;
  private static final long MAX_GROUP_BYTES = 1 << 20;
  private static final int SAMPLES_PER_GROUP = 16;

  /** All records in order, and about how much of the heap they take. */
  record Whole<K, V>(Iterator<Product2<K, V>> records, long count, long bytes) {}

  private final Iterator<Product2<K, V>> input;
  private final Comparator<K> order;
  private final Grant grant;
  private final long maxStretchBytes;
  private Tournament<K, V> stretch;
  private int groupRecords = FIRST_GROUP_RECORDS;
  private long recordsRead;
  private long bytesRead;

  Presorter(
      Iterator<Product2<K, V>> input,
      Comparator<K> order,
      TaskMemoryManager memory,
      long maxStretchBytes) {
    this.input = input;
    this.order = order;
    this.maxStretchBytes = maxStretchBytes;
    grant = new Grant(memory);
    stretch = new Tournament<>(List.of(), order);
  }

  @Override
  public boolean hasNext() {
    if (!stretch.hasNext()) {
      release();
      stretch = new Tournament<>(readStretch(), order);
    }
    return stretch.hasNext();
  }

  @Override
  public Product2<K, V> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return stretch.next();
  }

  /**
   * Reads the first stretch, and returns it if it is the only one. Then either that or this
   * iterator may be read. Call it before any record is taken.
   */
  @Nullable Whole<K, V> whole() {
    return hasNext() && !input.hasNext() ? new Whole<>(stretch, recordsRead, bytesRead) : null;
  }

  /** Gives the memory back. */
  void release() {
    grant.release();
  }

  private List<List<Product2<K, V>>> readStretch() {
    List<List<Product2<K, V>>> groups = new ArrayList<>();
    boolean hasRoom = true;
    grant.yields = false;
    while (hasRoom && input.hasNext()) {
      List<Product2<K, V>> group = new ArrayList<>(groupRecords);
      do {
        group.add(input.next());
      } while (group.size() < groupRecords && input.hasNext());
      group.sort((left, right) -> order.compare(left._1(), right._1()));
      groups.add(group);

      long recordBytes = meanBytes(group);
      groupRecords =
          (int)
              Math.max(
                  1,
                  Math.min(
                      MAX_GROUP_BYTES / recordBytes,
                      Math.min(2 * groupRecords, MAX_GROUP_RECORDS)));
      long bytes = recordBytes * group.size();
      recordsRead += group.size();
      bytesRead += bytes;
      hasRoom = grant.acquireMemory(bytes) == bytes && grant.getUsed() < maxStretchBytes;
    }
    grant.yields = true;
    return groups;
  }

  private static long meanBytes(List<?> group) {
    Object[] samples = new Object[Math.min(SAMPLES_PER_GROUP, group.size())];
    Arrays.setAll(samples, index -> group.get(index * group.size() / samples.length));
    return SizeEstimator.estimate(samples) / samples.length;
  }

  private static final class Grant extends MemoryConsumer {
    /** While records leave, whoever asks for this memory is the sorter that takes them over. */
    boolean yields;

    Grant(TaskMemoryManager manager) {
      super(manager, MemoryMode.ON_HEAP);
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
      return yields ? release() : 0;
    }

    long release() {
      long bytes = getUsed();
      if (bytes > 0) {
        freeMemory(bytes);
      }
      return bytes;
    }
  }
}
