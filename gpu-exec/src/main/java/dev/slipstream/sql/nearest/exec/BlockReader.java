package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.OptionalTaskMemory;
import dev.slipstream.common.conf.ExecutorLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToLongFunction;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import scala.collection.Iterator;

/**
 * Cuts one side into blocks, each as large as the task has memory to spare for. It holds one at a
 * time.
 */
final class BlockReader extends OptionalTaskMemory {
  /** Memory is asked for in these steps. A block may have the first even if none is free. */
  private static final long STEP_BYTES = 4 << 20;

  /** The objects of a row, and its place in the lists. */
  private static final long BYTES_PER_ROW = 96;

  /**
   * A block cannot spill, so a task's two leave half of its memory to the operators around them.
   */
  private static final int BLOCKS_PER_SHARE = 4;

  private final TaskContext task;
  private final int vectorOrdinal;
  private long maxBytes;
  private final boolean copiesRows;
  private final IntToLongFunction searchBytes;

  /**
   * @param copiesRows false for a broadcast, whose rows stay valid and are counted by Spark
   * @param searchBytes what the search takes for a row, by the length of its vector
   */
  BlockReader(
      TaskContext task,
      int vectorOrdinal,
      long maxBytes,
      boolean copiesRows,
      IntToLongFunction searchBytes) {
    super(task);
    this.task = task;
    this.vectorOrdinal = vectorOrdinal;
    this.maxBytes = Math.min(maxBytes, Math.max(STEP_BYTES, taskShare() / BLOCKS_PER_SHARE));
    this.copiesRows = copiesRows;
    this.searchBytes = searchBytes;
  }

  /**
   * With a task on every core. Spark grants more while there are fewer, and cannot take that back.
   */
  private static long taskShare() {
    int cores = ExecutorLayout.executorCores(SparkEnv.get().conf());
    MemoryManager memory = SparkEnv.get().memoryManager();
    synchronized (memory) {
      return (memory.maxOnHeapStorageMemory() + memory.onHeapExecutionMemoryUsed()) / cores;
    }
  }

  RowBlock read(Iterator<InternalRow> source, long first) {
    List<InternalRow> rows = new ArrayList<>();
    long rowBytes = 0;
    int dimensions = 0;
    boolean hasRoom = true;
    while (hasRoom && source.hasNext()) {
      UnsafeRow row = (UnsafeRow) source.next();
      rows.add(copiesRows ? row.copy() : row);
      rowBytes += BYTES_PER_ROW + (copiesRows ? row.getSizeInBytes() : 0);
      ArrayData vector = row.getArray(vectorOrdinal);
      dimensions = Math.max(dimensions, vector == null ? 0 : vector.numElements());
      hasRoom = cover(rowBytes + rows.size() * searchBytes.applyAsLong(dimensions));
    }
    return new RowBlock(rows, vectorOrdinal, first);
  }

  void limitTo(long bytes) {
    maxBytes = Math.min(maxBytes, bytes);
  }

  /** Another thread may read on after the task has ended, and nothing would free what it took. */
  private synchronized boolean cover(long bytes) {
    if (!task.isCompleted() && bytes >= getUsed() && bytes < maxBytes) {
      acquireIfFree(Math.min(maxBytes, bytes + STEP_BYTES) - getUsed());
    }
    return bytes < Math.max(Math.min(STEP_BYTES, maxBytes), getUsed());
  }

  synchronized void releaseBlock() {
    release(getUsed());
  }

  /** A block cannot shrink while it is searched. */
  @Override
  public long spill(long size, MemoryConsumer trigger) {
    return 0;
  }
}
