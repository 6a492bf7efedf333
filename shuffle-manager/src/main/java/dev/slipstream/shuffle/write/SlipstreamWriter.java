package dev.slipstream.shuffle.write;

import dev.slipstream.common.compat.RowChecksums;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import java.io.IOException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** The writer that Spark calls for one map task. */
public final class SlipstreamWriter<K, V, C> extends ShuffleWriter<K, V> {
  /**
   * What the writers of one executor share.
   *
   * @param store null if there is no arena
   * @param storesRaw whether frames are to be left uncompressed in the arena
   * @param alwaysFiles whether output must outlive the executor
   * @param heapLimit the execution memory up to which a task's records wait on the heap
   * @param onOverflow told of each output that went to files alone
   */
  public record Destination(
      @Nullable MapOutputStore store,
      ShuffleFiles files,
      BooleanSupplier storesRaw,
      boolean alwaysFiles,
      long heapLimit,
      ExecutorCounters counters,
      Consumer<MapOutputId> onOverflow) {}

  /** Drops the buffers that are kept between tasks. */
  public static void releaseIdleMemory() {
    StagingMemory.dropIdle();
  }

  private final Destination destination;
  private final BaseShuffleHandle<K, V, C> handle;
  private final ShuffleSerializer serializer;
  private final MapOutputId id;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;
  private long[] lengths = new long[0];
  private @Nullable MapStatus status;

  public SlipstreamWriter(
      Destination destination,
      BaseShuffleHandle<K, V, C> handle,
      ShuffleSerializer serializer,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.destination = destination;
    this.handle = handle;
    this.serializer = serializer;
    this.context = context;
    this.metrics = metrics;
    id = new MapOutputId(handle.shuffleId(), mapId);
  }

  @Override
  public void write(Iterator<Product2<K, V>> records) throws IOException {
    int numPartitions = handle.dependency().partitioner().numPartitions();
    RowChecksums checksums = new RowChecksums(handle.dependency());
    // Spark does not call stop() after an Error, so nothing is left for it to free.
    try (MapOutputBuilder builder = new MapOutputBuilder(destination, id, numPartitions, context)) {
      var stager = new RecordStager<>(handle, serializer, checksums, builder.staging(), context);
      long count = stager.stage(records);
      MapOutputBuilder.Committed output = builder.commit();
      lengths = output.lengths();
      BlockManagerId location = SparkEnv.get().blockManager().shuffleServerId();
      status = checksums.mapStatus(location, output.sizes(), id.mapId());

      // AQE takes a stage with no records written for an empty one.
      metrics.incRecordsWritten(count);
      metrics.incBytesWritten(output.fileBytes() > 0 ? output.fileBytes() : output.memoryBytes());
      metrics.incWriteTime(builder.busyNanos());
      builder.reportMemory(context.taskMetrics());
      destination.counters.add(Counter.WRITTEN_TO_MEMORY, output.memoryBytes());
      destination.counters.add(Counter.WRITTEN_TO_FILES, output.fileBytes());
      if (output.memoryBytes() == 0 && output.fileBytes() > 0) {
        destination.onOverflow.accept(id);
      }
    }
  }

  @Override
  public Option<MapStatus> stop(boolean success) {
    if (success) {
      return Option.apply(status);
    }
    if (destination.store != null) {
      destination.store.remove(id);
    }
    return Option.empty();
  }

  @Override
  public long[] getPartitionLengths() {
    return lengths;
  }
}
