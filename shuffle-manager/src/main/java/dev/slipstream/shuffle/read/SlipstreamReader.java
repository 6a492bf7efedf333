package dev.slipstream.shuffle.read;

import dev.slipstream.common.compat.SparkSorters;
import dev.slipstream.common.compat.UnsafeRowFormat;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.BlockEncoding;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.peer.PeerTable;
import dev.slipstream.shuffle.read.sort.Presorter;
import dev.slipstream.shuffle.read.sort.SpillableSortedIterator;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;

/** The reader that Spark calls for a range of partitions from a range of maps. */
public final class SlipstreamReader<K, C> implements ShuffleReader<K, C> {
  /**
   * What the readers of one executor share.
   *
   * @param heapLimit the most that a task sorts at a time before Spark's sorter takes over
   */
  public record Origin(
      PeerTable peers,
      ShuffleFileReader files,
      BlockEncoding encoding,
      ExecutorCounters counters,
      ReaderBudget buffers,
      long heapLimit) {}

  /** Each range includes its start and not its end. */
  public record BlockRanges(
      int startMapIndex, int endMapIndex, int startPartition, int endPartition) {}

  private final Origin origin;
  private final Supplier<ShuffleReader<K, C>> sparksReader;
  private final ShuffleDependency<K, Object, C> dependency;
  private final ShuffleSerializer serializer;
  private final ShuffleReadContext task;
  private final Map<BlockManagerId, List<Block>> blocksByOwner;

  /**
   * Hands over to {@code sparksReader} where blocks that were pushed and merged serve better, and
   * where the task has too many unfinished readers.
   */
  public SlipstreamReader(
      Origin origin,
      Supplier<ShuffleReader<K, C>> sparksReader,
      ShuffleDependency<K, Object, C> dependency,
      ShuffleSerializer serializer,
      BlockRanges ranges,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    this.dependency = dependency;
    this.serializer = serializer;
    this.sparksReader = sparksReader;
    this.origin = origin;
    boolean inBatches =
        SortShuffleManager.canUseBatchFetch(ranges.startPartition, ranges.endPartition, context)
            && serializer.relocates()
            && origin.encoding.concatenates();
    task =
        new ShuffleReadContext(
            context, metrics, origin.counters, origin.encoding, origin.files, inBatches);
    blocksByOwner = askTracker(dependency.shuffleId(), ranges);
  }

  private static Map<BlockManagerId, List<Block>> askTracker(int shuffleId, BlockRanges ranges) {
    Map<BlockManagerId, List<Block>> blocksByOwner = new LinkedHashMap<>();
    var owners =
        SparkEnv.get()
            .mapOutputTracker()
            .getMapSizesByExecutorId(
                shuffleId,
                ranges.startMapIndex,
                ranges.endMapIndex,
                ranges.startPartition,
                ranges.endPartition);
    while (owners.hasNext()) {
      var owner = owners.next();
      List<Block> blocks = new ArrayList<>();
      for (var listed = owner._2().iterator(); listed.hasNext(); ) {
        Tuple3<BlockId, Object, Object> entry = listed.next();
        ShuffleBlockId id = (ShuffleBlockId) entry._1();
        blocks.add(
            new Block(
                owner._1(),
                new MapOutputId(shuffleId, id.mapId()),
                (Integer) entry._3(),
                id.reduceId(),
                (Long) entry._2()));
      }
      blocksByOwner.put(owner._1(), blocks);
    }
    return blocksByOwner;
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    TaskContext context = task.context();
    long startNanos = System.nanoTime();
    BlockManagerId self = SparkEnv.get().blockManager().blockManagerId();
    BlockReadRouter router =
        new BlockReadRouter(
            task, origin.peers.reach(self, blocksByOwner.keySet(), context::killTaskIfInterrupted));
    // Each reducer starts with another owner, so that they do not all read the same one at once.
    List<List<Block>> owners = new ArrayList<>(blocksByOwner.values());
    Collections.rotate(owners, context.partitionId());
    BlockSourceBuilder routes = router.route(owners);
    task.metrics().incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos));
    if (dependency.isShuffleMergeFinalizedMarked() && routes.areMostlyFetched()) {
      task.counters().add(Counter.READ_MERGED, 1);
      return sparksReader.get().read();
    }
    ReaderBudget buffers = origin.buffers;
    long bufferBytes = routes.maxBufferBytes();
    if (!buffers.tryAcquire(context, bufferBytes)) {
      task.counters()
          .events()
          .fellBack(FallbackKinds.STOCK_READER, "its task had too many unfinished readers");
      return sparksReader.get().read();
    }
    BlockCursor cursor =
        new BlockCursor(
            task, routes.open(0), router::reroute, () -> buffers.release(context, bufferBytes));
    context.addTaskCompletionListener((TaskCompletionListener) ended -> cursor.release());
    UnsafeRowFormat rows = serializer.rowFormat();
    return combineAndSort(
        rows != null
            ? new RowIterator(cursor, rows.numFields(), context)
            : new RecordIterator(cursor, serializer, context));
  }

  private Iterator<Product2<K, C>> combineAndSort(Iterator<Tuple2<Object, Object>> records) {
    TaskContext context = task.context();
    Option<Aggregator<K, Object, C>> aggregator = dependency.aggregator();
    if (dependency.mapSideCombine()) {
      aggregator = Option.apply(mergingCombiners(aggregator.get()));
    }
    if (dependency.keyOrdering().isDefined()) {
      return new InterruptibleIterator<>(
          context,
          aggregator.isDefined()
              ? SparkSorters.forRead(context, dependency, aggregator)
                  .insertAllAndUpdateMetrics(cast(records))
              : sort(cast(records)));
    }
    if (aggregator.isDefined()) {
      return new InterruptibleIterator<>(
          context,
          cast(
              aggregator
                  .get()
                  .combineValuesByKey(
                      SlipstreamReader.<Iterator<Product2<K, Object>>>cast(records), context)));
    }
    return cast(records);
  }

  private Iterator<Product2<K, C>> sort(Iterator<Product2<K, Object>> records) {
    TaskContext context = task.context();
    Presorter<K, Object> presorter =
        new Presorter<>(records, dependency.keyOrdering().get(), context, origin.heapLimit);
    try {
      SpillableSortedIterator<K, Object> sorted =
          SpillableSortedIterator.suits(SparkEnv.get().conf(), serializer)
              ? SpillableSortedIterator.takeOver(
                  presorter,
                  SpillableSortedIterator.MIN_BYTES,
                  context,
                  dependency.serializer(),
                  task.encoding())
              : null;
      return sorted != null
          ? cast(sorted)
          : SparkSorters.<K, Object, C>forRead(context, dependency, Option.empty())
              .insertAllAndUpdateMetrics(presorter);
    } finally {
      presorter.release();
    }
  }

  /** After a map-side combine, the values that arrive are combiners already. */
  private static <K, C> Aggregator<K, Object, C> mergingCombiners(
      Aggregator<K, Object, C> original) {
    return cast(
        new Aggregator<K, C, C>(
            combiner -> combiner, original.mergeCombiners(), original.mergeCombiners()));
  }

  /** Deserialized records have no static types, and Java does not know Scala's covariance. */
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  private static <T> T cast(Object value) {
    return (T) value;
  }
}
