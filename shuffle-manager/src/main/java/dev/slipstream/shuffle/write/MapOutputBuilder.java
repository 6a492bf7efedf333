package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.PartitionedBytes;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.jspecify.annotations.Nullable;

/**
 * Turns what one task stages into its map output: runs in the arena while there is room, and from
 * the first that does not fit, Spark's files. What goes to those waits on the heap if it can, since
 * a spill writes it twice. Closing the builder frees whatever was not committed.
 */
final class MapOutputBuilder implements AutoCloseable {
  private static final int MAX_SLICES_PER_BLOCK = 4;

  /** Slices this long are read at full speed, however many a block has. */
  private static final int EFFICIENT_SLICE_BYTES = 8 * 1024;

  /**
   * A committed output.
   *
   * @param sizes each block's size in Spark's files: exact if it is there, else an estimate
   * @param memoryBytes what it takes in the arena
   * @param fileBytes what it takes in files
   */
  @SuppressWarnings("ArrayRecordComponent") // Spark takes the array as it is.
  record Committed(long[] sizes, long memoryBytes, long fileBytes) {}

  private final MapOutputStore store;
  private final ShuffleFileWriter files;
  private final MapOutputId id;
  private final int numPartitions;
  private final StagingMemory memory;
  private final StagingBuffer staging;
  private final List<HeapPartitionedBytes> heapRuns = new ArrayList<>();
  private MapOutputRuns runs;
  private @Nullable SpillFile spills;
  private boolean published;
  private long busyNanos;

  /** Output waits on the heap only while all the task's memory is within {@code heapLimit}. */
  MapOutputBuilder(
      MapOutputStore store,
      ShuffleFileWriter files,
      MapOutputId id,
      int numPartitions,
      TaskContext task,
      long heapLimit) {
    this.store = store;
    this.files = files;
    this.id = id;
    this.numPartitions = numPartitions;
    runs = store.newRuns(id, numPartitions);
    memory = new StagingMemory(task, numPartitions, heapLimit);
    staging = new StagingBuffer(numPartitions, memory, this::drain);
  }

  StagingBuffer staging() {
    return staging;
  }

  /** The time spent on all but serializing records. */
  long busyNanos() {
    return busyNanos;
  }

  void reportMemory(TaskMetrics metrics) {
    metrics.incPeakExecutionMemory(memory.peakBytes());
    if (spills != null) {
      metrics.incMemoryBytesSpilled(spills.rawBytes());
      metrics.incDiskBytesSpilled(spills.size());
    }
  }

  private void drain(StagingBuffer full) throws IOException {
    long startNanos = System.nanoTime();
    synchronized (memory.lock()) {
      if (hasOverflowed() || !runs.add(full)) {
        if (memory.reserve(HeapPartitionedBytes.sizeOf(full), () -> spill(allRuns()))) {
          heapRuns.add(new HeapPartitionedBytes(full));
        } else {
          spill(unspilled());
        }
      }
    }
    busyNanos += System.nanoTime() - startNanos;
  }

  private boolean hasOverflowed() {
    return spills != null || !heapRuns.isEmpty();
  }

  /** The parts begin with all runs. */
  private void spill(List<PartitionedBytes> parts) throws IOException {
    if (spills == null) {
      spills = new SpillFile(files.scratchFile(id), files.encoding(), numPartitions);
    }
    spills.add(parts);
    runs.free();
    dropHeapRuns();
  }

  private void dropHeapRuns() {
    heapRuns.clear();
    memory.freeReserved();
  }

  private List<PartitionedBytes> allRuns() {
    List<PartitionedBytes> parts = new ArrayList<>(List.of(runs.reader()));
    parts.addAll(heapRuns);
    return parts;
  }

  private List<PartitionedBytes> unspilled() {
    List<PartitionedBytes> parts = allRuns();
    parts.add(staging.grouped());
    return parts;
  }

  /** With {@code alsoAsFiles}, the arena is only a cache in front of the files. */
  Committed commit(int mapIndex, boolean alsoAsFiles) throws IOException {
    long startNanos = System.nanoTime();
    synchronized (memory.lock()) {
      Committed committed =
          hasOverflowed() || !finishRuns() ? commitToFiles() : commitRuns(mapIndex, alsoAsFiles);
      dropHeapRuns();
      busyNanos += System.nanoTime() - startNanos;
      return committed;
    }
  }

  private Committed commitRuns(int mapIndex, boolean alsoAsFiles) throws IOException {
    long bytes = runs.dataBytes();
    if (alsoAsFiles) {
      long[] lengths = files.write(id, numPartitions, unspilled());
      published = store.publish(runs, true);
      return new Committed(lengths, published ? bytes : 0, LongStream.of(lengths).sum());
    }
    long[] sizes = CompressedSizeEstimator.of(runs, files.encoding(), mapIndex);
    // An empty output too: decommissioning must move it, or Spark would run its map again.
    published = store.publish(runs, false);
    return published ? new Committed(sizes, bytes, 0) : commitUnpublished(mapIndex);
  }

  /** Returns whether the whole output is in runs now. */
  private boolean finishRuns() throws IOException {
    if (!staging.isEmpty() && !runs.add(staging)) {
      return false;
    }
    staging.clear();
    if (isWorthMerging(runs.dataBytes())) {
      merge();
    }
    return true;
  }

  private boolean isWorthMerging(long bytes) {
    long slices = runs.slices();
    Arena arena = store.arena();
    return slices > (long) MAX_SLICES_PER_BLOCK * numPartitions
        && bytes / slices < EFFICIENT_SLICE_BYTES
        && arena.usedBytes() + bytes < arena.layout().size();
  }

  /** Rewrites the runs in partition order, or leaves them as they are if room runs out. */
  private void merge() throws IOException {
    MapOutputRuns merged = store.newRuns(id, numPartitions);
    MapOutputRuns superseded = merged;
    try {
      AtomicBoolean fits = new AtomicBoolean(true);
      staging.drainTo(full -> fits.set(fits.get() && merged.add(full)));
      MapOutputRuns.Reader reader = runs.reader();
      for (int partition = 0; partition < numPartitions && fits.get(); partition++) {
        reader.writeTo(partition, new StagingOutputStream(staging, partition));
      }
      staging.flush();
      if (fits.get()) {
        superseded = runs;
        runs = merged;
      }
    } finally {
      superseded.free();
    }
  }

  /** Of two attempts with one map id the first stands, as in Spark's files (SPARK-8029). */
  private Committed commitUnpublished(int mapIndex) throws IOException {
    try (StoredMapOutput first = store.acquire(id)) {
      return first == null
          ? commitToFiles()
          : new Committed(
              CompressedSizeEstimator.of(first.runs(), files.encoding(), mapIndex), 0, 0);
    }
  }

  private Committed commitToFiles() throws IOException {
    List<PartitionedBytes> rest = unspilled();
    SpillFile earlier = spills;
    long[] lengths =
        earlier == null
            ? files.write(id, numPartitions, rest)
            : files.write(
                id, numPartitions, (partition, out) -> earlier.writeBlock(partition, rest, out));
    return new Committed(lengths, 0, LongStream.of(lengths).sum());
  }

  @Override
  public void close() throws IOException {
    memory.close();
    if (!published) {
      runs.free();
    }
    if (spills != null) {
      spills.close();
    }
  }
}
