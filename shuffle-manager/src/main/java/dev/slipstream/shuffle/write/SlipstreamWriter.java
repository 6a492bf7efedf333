package dev.slipstream.shuffle.write;

import dev.slipstream.common.compat.RowChecksums;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.files.ShuffleFileWriter;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** The writer that Spark calls for one map task. */
public final class SlipstreamWriter<K, V, C> extends ShuffleWriter<K, V> {
  private static final Logger LOG = LoggerFactory.getLogger(SlipstreamWriter.class);

  /**
   * What the writers of one executor share.
   *
   * @param alwaysFiles whether output must outlive the executor
   * @param heapLimit the execution memory up to which a task keeps output that has no room
   * @param overflowed whether the log has said that the arena is too small
   */
  public record Destination(
      MapOutputStore store,
      ShuffleFileWriter files,
      boolean alwaysFiles,
      long heapLimit,
      ExecutorCounters counters,
      AtomicBoolean overflowed) {
    public Destination(
        MapOutputStore store,
        ShuffleFileWriter files,
        boolean alwaysFiles,
        long heapLimit,
        ExecutorCounters counters) {
      this(store, files, alwaysFiles, heapLimit, counters, new AtomicBoolean());
    }
  }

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
  private long[] sizes = new long[0];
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
    MapOutputStore store = destination.store;
    ShuffleFileWriter files = destination.files;
    // Spark does not call stop() after an Error, so nothing is left for it to free.
    try (MapOutputBuilder builder =
        new MapOutputBuilder(store, files, id, numPartitions, context, destination.heapLimit)) {
      long count =
          new RecordStager<>(handle, serializer, checksums, builder.staging(), context)
              .stage(records);
      MapOutputBuilder.Committed output =
          builder.commit(context.partitionId(), destination.alwaysFiles);
      sizes = output.sizes();
      status =
          checksums.mapStatus(SparkEnv.get().blockManager().shuffleServerId(), sizes, id.mapId());

      // AQE takes a stage with no records written for an empty one.
      metrics.incRecordsWritten(count);
      metrics.incBytesWritten(output.fileBytes() > 0 ? output.fileBytes() : output.memoryBytes());
      metrics.incWriteTime(builder.busyNanos());
      builder.reportMemory(context.taskMetrics());
      count(output);
    }
  }

  private void count(MapOutputBuilder.Committed output) {
    ExecutorCounters counters = destination.counters;
    if (output.memoryBytes() == 0 && output.fileBytes() > 0) {
      counters.events().fellBack(FallbackKinds.WRITTEN_TO_FILES, "the arena had no room for it");
      Optional<String> failure = destination.store.arena().commitFailure();
      failure.ifPresent(why -> counters.events().fellBack(FallbackKinds.SMALL_ARENA, why));
      if (!destination.overflowed.getAndSet(true)) {
        LOG.info(
            "The arena has no room for {}. What does not fit goes to Spark's shuffle files; to keep"
                + " more in memory, raise {}",
            id,
            Settings.SHUFFLE_MEMORY);
      }
    }
    counters.add(Counter.WRITTEN_TO_MEMORY, output.memoryBytes());
    counters.add(Counter.WRITTEN_TO_FILES, output.fileBytes());
  }

  @Override
  public Option<MapStatus> stop(boolean success) {
    if (success) {
      return Option.apply(status);
    }
    destination.store.remove(id);
    return Option.empty();
  }

  @Override
  public long[] getPartitionLengths() {
    return sizes;
  }
}
