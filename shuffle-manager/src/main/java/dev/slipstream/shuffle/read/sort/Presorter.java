package dev.slipstream.shuffle.read.sort;

import dev.slipstream.common.compat.OptionalTaskMemory;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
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
 * spills: the records are on their way to the sorter, which does. From the first record whose
 * {@link RecordSizeBound} is unknown, all pass straight through. For one task's thread.
 */
public final class Presorter<K, V> extends AbstractIterator<Product2<K, V>> {
  private static final int MAX_GROUP_RECORDS = 8192;
  private static final long MAX_GROUP_BYTES = 1 << 20;

  /** All records in order, and the most that they take of the heap. */
  record Whole<K, V>(Iterator<Product2<K, V>> records, long count, long bytes) {}

  private final Iterator<Product2<K, V>> input;
  private final Comparator<K> order;
  private final Grant grant;
  private final long maxStretchBytes;
  private LoserTree<K, V> stretch;
  private boolean sizesAreKnown = true;
  private long recordsRead;
  private long bytesRead;

  public Presorter(
      Iterator<Product2<K, V>> input, Comparator<K> order, TaskContext task, long maxStretchBytes) {
    this.input = input;
    this.order = order;
    this.maxStretchBytes = maxStretchBytes;
    grant = new Grant(task);
    stretch = new LoserTree<>(List.of(), order);
  }

  @Override
  public boolean hasNext() {
    if (stretch.hasNext()) {
      return true;
    }
    release();
    if (sizesAreKnown) {
      stretch = new LoserTree<>(readStretch(), order);
    }
    return stretch.hasNext() || input.hasNext();
  }

  @Override
  public Product2<K, V> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return stretch.hasNext() ? stretch.next() : input.next();
  }

  /**
   * Reads the first stretch, and returns it if it is the only one. Then either that or this
   * iterator may be read. Call it before any record is taken.
   */
  @Nullable Whole<K, V> whole() {
    return hasNext() && sizesAreKnown && !input.hasNext()
        ? new Whole<>(stretch, recordsRead, bytesRead)
        : null;
  }

  /** Gives the memory back. */
  public void release() {
    grant.release(grant.getUsed());
  }

  private List<List<Product2<K, V>>> readStretch() {
    List<List<Product2<K, V>>> groups = new ArrayList<>();
    boolean hasRoom = true;
    grant.yields = false;
    while (hasRoom && input.hasNext()) {
      List<Product2<K, V>> group = new ArrayList<>();
      long bytes = fill(group);
      group.sort((left, right) -> order.compare(left._1(), right._1()));
      groups.add(group);
      recordsRead += group.size();
      bytesRead += bytes;
      hasRoom =
          sizesAreKnown && grant.acquireIfFree(bytes) == bytes && grant.getUsed() < maxStretchBytes;
    }
    grant.yields = true;
    return groups;
  }

  /** Adds at least one record, and returns the bytes of those whose size is known. */
  private long fill(List<Product2<K, V>> group) {
    long bytes = 0;
    do {
      Product2<K, V> record = input.next();
      group.add(record);
      long size = RecordSizeBound.of(record);
      sizesAreKnown = size >= 0;
      bytes += Math.max(0, size);
    } while (sizesAreKnown
        && bytes < MAX_GROUP_BYTES
        && group.size() < MAX_GROUP_RECORDS
        && input.hasNext());
    return bytes;
  }

  private static final class Grant extends OptionalTaskMemory {
    /** While records leave, whoever asks for this memory is the sorter that takes them over. */
    boolean yields;

    Grant(TaskContext task) {
      super(task);
    }

    @Override
    public long spill(long size, MemoryConsumer trigger) {
      return yields ? release(getUsed()) : 0;
    }
  }
}
