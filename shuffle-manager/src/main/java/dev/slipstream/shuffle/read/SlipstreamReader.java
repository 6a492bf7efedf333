package dev.slipstream.shuffle.read;

import dev.slipstream.common.compat.SparkSorters;
import dev.slipstream.common.compat.UnsafeRowFormat;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.peer.PeerTable;
import dev.slipstream.shuffle.read.sort.Presorter;
import dev.slipstream.shuffle.read.sort.SpillableSortedIterator;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import dev.slipstream.shuffle.transport.rendezvous.RendezvousTransport;
import dev.slipstream.shuffle.transport.tcp.SparkFetchTransport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.MapSizesByExecutorId;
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
  /** A batch of an arena with room to grow, and a frame at each step of its decoding. */
  private static final long BUFFER_BYTES = 6 << 18;

  /**
   * What the readers of one executor share.
   *
   * @param mayBeRaw whether owners may hold frames uncompressed
   * @param heapLimit the most that a task sorts at a time before Spark's sorter takes over
   */
  public record Origin(
      PeerTable peers,
      ShuffleFileReader files,
      FrameFormat format,
      BooleanSupplier mayBeRaw,
      ExecutorCounters counters,
      ReaderBudget buffers,
      long heapLimit) {}

  /** Each range includes its start and not its end. */
  public record BlockRanges(
      int startMapIndex, int endMapIndex, int startPartition, int endPartition) {}

  private final Origin origin;
  private final ShuffleDependency<K, Object, C> dependency;
  private final ShuffleSerializer serializer;
  private final BlockRanges ranges;
  private final ReadContext task;
  private final Map<BlockManagerId, List<Block>> blocksByOwner;

  public SlipstreamReader(
      Origin origin,
      ShuffleDependency<K, Object, C> dependency,
      ShuffleSerializer serializer,
      BlockRanges ranges,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    this.origin = origin;
    this.dependency = dependency;
    this.serializer = serializer;
    this.ranges = ranges;
    task = new ReadContext(context, metrics, origin.counters);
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
    BlockCursor cursor = openCursor();
    context.addTaskCompletionListener((TaskCompletionListener) ended -> cursor.release());
    UnsafeRowFormat rows = serializer.rowFormat();
    return combineAndSort(
        rows != null
            ? new RowIterator(cursor, rows.numFields(), context)
            : new RecordIterator(cursor, serializer, context));
  }

  private BlockCursor openCursor() {
    TaskContext context = task.context();
    long startNanos = System.nanoTime();
    Map<BlockManagerId, PeerAccess> peers = reachOwners();
    boolean usesMessages = peers.values().stream().anyMatch(peer -> peer.files() != null);
    long bufferBytes = BUFFER_BYTES + (usesMessages ? RendezvousTransport.MAX_BUFFER_BYTES : 0);
    ReaderBudget buffers = origin.buffers;
    boolean admitted = buffers.tryAcquire(context, bufferBytes);
    if (!admitted) {
      task.counters()
          .events()
          .fellBack(FallbackKinds.FETCH_ONLY, "its task had too many unfinished readers");
    }
    boolean inBatches =
        SortShuffleManager.canUseBatchFetch(ranges.startPartition, ranges.endPartition, context);
    BlockReadRouter router =
        new BlockReadRouter(
            task, origin.files, admitted ? peers : Map.of(), inBatches, origin.mayBeRaw);
    // Each reducer starts with another owner, so that they do not all read the same one at once.
    List<List<Block>> owners = new ArrayList<>(blocksByOwner.values());
    Collections.rotate(owners, context.partitionId());
    List<Block> blocks = owners.stream().flatMap(List::stream).toList();
    List<BlockReadRouter.BlockGroup> groups = router.route(blocks, null);
    task.countWait(System.nanoTime() - startNanos);
    if (dependency.isShuffleMergeFinalizedMarked() && areMostlyAskedFor(groups)) {
      groups =
          List.of(
              new BlockReadRouter.BlockGroup(Route.MERGED, blocks, all -> fetchMerged(inBatches)));
    }
    FrameReader frames = origin.format.reader(dependency.shuffleId());
    return new BlockCursor(
        task,
        new FallbackFrameReader(router, frames, groups),
        () -> buffers.release(context, admitted ? bufferBytes : 0));
  }

  private Map<BlockManagerId, PeerAccess> reachOwners() {
    BlockManagerId self = SparkEnv.get().blockManager().blockManagerId();
    Map<BlockManagerId, PeerAccess> peers =
        origin.peers.reach(self, blocksByOwner.keySet(), task.context()::killTaskIfInterrupted);
    blocksByOwner.forEach(
        (owner, blocks) -> {
          String successor = peers.getOrDefault(owner, PeerAccess.UNKNOWN).successor();
          if (successor != null) {
            String why =
                "executor "
                    + owner.executorId()
                    + " has ended, and "
                    + successor
                    + " has taken its port";
            FallbackFrameReader.giveUp(blocks.get(0), new IOException(why));
          }
        });
    return peers;
  }

  /** Whether owners would have to be asked for more than half of the bytes. */
  private static boolean areMostlyAskedFor(List<BlockReadRouter.BlockGroup> groups) {
    return groups.stream()
            .mapToLong(
                group ->
                    Block.reportedSize(group.blocks())
                        * (group.route().comesAfter(Route.FILES) ? 1 : -1))
            .sum()
        > 0;
  }

  private BlockTransport fetchMerged(boolean inBatches) {
    int shuffleId = dependency.shuffleId();
    MapSizesByExecutorId listed =
        SparkEnv.get()
            .mapOutputTracker()
            .getPushBasedShuffleMapSizesByExecutorId(
                shuffleId,
                ranges.startMapIndex,
                ranges.endMapIndex,
                ranges.startPartition,
                ranges.endPartition);
    task.counters().add(Counter.READ_MERGED, 1);
    return SparkFetchTransport.ofMerged(task, listed, inBatches, origin.format.reader(shuffleId));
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
                  SparkEnv.get().serializerManager())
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
