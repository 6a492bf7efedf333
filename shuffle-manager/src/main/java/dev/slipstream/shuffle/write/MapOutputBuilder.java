package dev.slipstream.shuffle.write;

import dev.slipstream.shuffle.format.FramedBlocks;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.MapOutputRuns;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/**
 * Turns what one task stages into its map output: runs in the arena if there is one with room for
 * them all, else Spark's files. Records wait on the heap while the task has memory to spare, so
 * most outputs are framed and written in one pass. Closing the builder frees whatever was not
 * committed.
 */
final class MapOutputBuilder implements AutoCloseable {
  /**
   * A committed output.
   *
   * @param lengths each block's exact size, in files if it is there
   * @param sizes each block's size in files, which is an estimate if it is not there
   */
  @SuppressWarnings("ArrayRecordComponent") // Spark takes the arrays as they are.
  record Committed(long[] lengths, long[] sizes, long memoryBytes, long fileBytes) {}

  private final SlipstreamWriter.Destination destination;
  private final MapOutputId id;
  private final ShuffleFiles files;
  private final int numPartitions;
  private final StagingMemory memory;
  private final StagingBuffer staging;
  private final BlockFramer framer;
  private final List<StagedPages> waiting = new ArrayList<>();

  // The frames so far are in one of these three.
  private final @Nullable MapOutputRuns runs;
  private @Nullable SpillFile spills;
  private ShuffleFiles.@Nullable DataFile file;

  /** By partition, about how much compressing the runs would save. */
  private final long[] savings;

  private boolean published;
  private long spilledBytes;
  private long busyNanos;

  MapOutputBuilder(
      SlipstreamWriter.Destination destination,
      MapOutputId id,
      int numPartitions,
      TaskContext task) {
    this.destination = destination;
    this.id = id;
    this.numPartitions = numPartitions;
    files = destination.files();
    MapOutputStore store = destination.store();
    runs = store == null ? null : new MapOutputRuns(store.arena(), id, numPartitions);
    savings = new long[runs == null ? 0 : numPartitions];
    framer = new BlockFramer(files.format(), id, task.partitionId(), numPartitions);
    memory = new StagingMemory(task, numPartitions, destination.heapLimit());
    staging = new StagingBuffer(numPartitions, memory, this::drain);
    if (numPartitions == 1) {
      staging.expectPartitionOrder();
    }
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
      metrics.incMemoryBytesSpilled(spilledBytes);
      metrics.incDiskBytesSpilled(spills.size());
    }
  }

  private byte @Nullable [] drain(StagedPages full, int endedBelow) throws IOException {
    synchronized (memory.lock()) {
      long indexBytes = 2L * Integer.BYTES * numPartitions;
      byte[] next = memory.lendAnother(indexBytes, () -> store(framer.new Batch(waiting, 0)));
      if (next != null) {
        waiting.add(full);
      } else {
        store(waitingAnd(full, endedBelow));
      }
      return next;
    }
  }

  private BlockFramer.Batch waitingAnd(StagedPages last, int endedBelow) {
    return framer.new Batch(Stream.concat(waiting.stream(), Stream.of(last)).toList(), endedBelow);
  }

  private void store(BlockFramer.Batch batch) throws IOException {
    long startNanos = System.nanoTime();
    if (!addRun(batch)) {
      FramedBlocks frames = inArena().followedBy(batch.frames(true));
      if (staging.isInPartitionOrder()) {
        dataFile().append(frames);
      } else {
        if (spills == null) {
          spills = new SpillFile(files.scratchFile(id), files.format().reader(id.shuffleId()));
        }
        spills.add(frames, numPartitions);
        spilledBytes += IntStream.range(0, numPartitions).mapToLong(batch::recordBytes).sum();
      }
      freeRuns();
    }
    batch.stored();
    waiting.clear();
    memory.freeReserved();
    busyNanos += System.nanoTime() - startNanos;
  }

  /** False if there is no arena, or it has no room, or it had none before. */
  private boolean addRun(BlockFramer.Batch batch) throws IOException {
    if (runs == null || spills != null || file != null) {
      return false;
    }
    try (MapOutputRuns.RunWriter run = runs.begin(batch::maxBytes)) {
      if (run != null) {
        long[] saved = destination.storesRaw().getAsBoolean() ? batch.estimateSavings() : null;
        run.fill(batch.frames(saved == null));
        Arrays.setAll(savings, each -> savings[each] + (saved == null ? 0 : saved[each]));
      }
      return run != null;
    }
  }

  private FramedBlocks inArena() {
    return runs == null || runs.list().isEmpty()
        ? FramedBlocks.NONE
        : runs.compressed(files.format());
  }

  private ShuffleFiles.DataFile dataFile() throws IOException {
    file = file != null ? file : files.create(id, numPartitions);
    return file;
  }

  Committed commit() throws IOException {
    long startNanos = System.nanoTime();
    synchronized (memory.lock()) {
      BlockFramer.Batch last = waitingAnd(staging.pages(), numPartitions);
      Committed committed = addRun(last) ? publish() : commitToFiles(last.frames(true));
      waiting.clear();
      memory.freeReserved();
      busyNanos += System.nanoTime() - startNanos;
      return committed;
    }
  }

  /** An empty output too: decommissioning must move it, or Spark would run its map again. */
  private Committed publish() throws IOException {
    MapOutputStore store = Objects.requireNonNull(destination.store());
    long[] lengths = Objects.requireNonNull(runs).lengths();
    long bytes = LongStream.of(lengths).sum();
    if (destination.alwaysFiles()) {
      Committed copy = commitToFiles(FramedBlocks.NONE);
      published = store.publish(runs, true);
      return new Committed(copy.lengths, copy.sizes, published ? bytes : 0, copy.fileBytes);
    }
    published = store.publish(runs, false);
    if (published) {
      long[] sizes =
          IntStream.range(0, numPartitions).mapToLong(p -> lengths[p] - savings[p]).toArray();
      return new Committed(lengths, sizes, bytes, 0);
    }
    // Of two attempts with one map id the first stands, as in Spark's files (SPARK-8029).
    try (StoredMapOutput first = store.acquire(id)) {
      return first == null
          ? commitToFiles(FramedBlocks.NONE)
          : new Committed(first.runs().lengths(), first.runs().lengths(), 0, 0);
    }
  }

  private Committed commitToFiles(FramedBlocks rest) throws IOException {
    // If the first spill has failed, the runs still have their frames.
    dataFile().append(inArena().followedBy(spills != null ? spills.followedBy(rest) : rest));
    long[] lengths = dataFile().commit();
    return new Committed(lengths, lengths, 0, LongStream.of(lengths).sum());
  }

  private void freeRuns() {
    if (runs != null && !published) {
      runs.free();
    }
  }

  @Override
  public void close() {
    memory.close();
    freeRuns();
    JavaUtils.closeQuietly(spills);
    JavaUtils.closeQuietly(file);
  }
}
