package dev.slipstream.shuffle.read;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.common.compat.SparkSorters;
import dev.slipstream.common.compat.UnsafeRowFormat;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.FrameReader;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.peer.PeerTable;
import dev.slipstream.shuffle.read.sort.Presorter;
import dev.slipstream.shuffle.read.sort.SpillableSortedIterator;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import dev.slipstream.shuffle.transport.rendezvous.RendezvousRequests;
import dev.slipstream.shuffle.transport.tcp.SparkFetchTransport;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;

/** The reader that Spark calls for a range of partitions from a range of maps. */
public final class SlipstreamReader<K, C> implements ShuffleReader<K, C> {
  /** A batch of an arena with room to grow, and a frame at each step of its decoding. */
  private static final long BUFFER_BYTES = 6 << 18;

  /**
   * What the readers of one executor share.
   *
   * @param hasRdma whether owners can be asked for blocks by messages
   * @param heapLimit the most that a task sorts at a time before Spark's sorter takes over
   */
  public record Origin(
      PeerTable peers,
      ShuffleFiles files,
      ExecutorCounters counters,
      ReaderBudget buffers,
      boolean hasRdma,
      long heapLimit) {}

  /** Of maps and of partitions. Each includes its start and not its end. */
  public record BlockRanges(int startMap, int endMap, int start, int end) {}

  private final Origin origin;
  private final ShuffleDependency<K, Object, C> dependency;
  private final ShuffleSerializer serializer;
  private final BlockRanges ranges;
  private final ReadContext task;
  private final MapOutputTracker tracker = SparkEnv.get().mapOutputTracker();
  private final List<Block> blocks;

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
    Supplier<FrameReader> frames = () -> origin.files.format().reader(dependency.shuffleId());
    task = new ReadContext(context, metrics, origin.counters, frames, new AtomicLong());
    blocks = askTracker(dependency.shuffleId());
  }

  private List<Block> askTracker(int shuffleId) {
    List<List<Block>> owners = new ArrayList<>();
    var listed =
        tracker.getMapSizesByExecutorId(
            shuffleId, ranges.startMap, ranges.endMap, ranges.start, ranges.end);
    while (listed.hasNext()) {
      var owner = listed.next();
      List<Block> owned = new ArrayList<>();
      for (var entry : ScalaCollections.toList(owner._2())) {
        ShuffleBlockId id = (ShuffleBlockId) entry._1();
        MapOutputId map = new MapOutputId(shuffleId, id.mapId());
        owned.add(new Block(owner._1(), map, (int) entry._3(), id.reduceId(), (long) entry._2()));
      }
      owners.add(owned);
    }
    // Or all reducers would ask the same owners at once. Neighbouring seeds give like orders.
    long seed = new SplittableRandom(task.context().partitionId()).nextLong();
    Collections.shuffle(owners, new Random(seed));
    return owners.stream().flatMap(List::stream).toList();
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    TaskContext context = task.context();
    BlockCursor cursor = openCursor(context);
    context.addTaskCompletionListener((TaskCompletionListener) ended -> cursor.release());
    UnsafeRowFormat rows = serializer.rowFormat();
    return combineAndSort(
        rows != null
            ? new RowIterator(cursor, rows.numFields(), context)
            : new RecordIterator(cursor, serializer, context));
  }

  private BlockCursor openCursor(TaskContext context) {
    long startNanos = System.nanoTime();
    BlockManagerId self = SparkEnv.get().blockManager().blockManagerId();
    List<BlockManagerId> owners = Block.owners(blocks);
    Runnable killCheck = context::killTaskIfInterrupted;
    // Whether merged blocks are better depends on how all owners can be read.
    boolean isMerged = dependency.isShuffleMergeFinalizedMarked();
    var peers =
        isMerged
            ? origin.peers.reach(self, owners, killCheck)
            : origin.peers.reachPrompt(self, owners, killCheck);
    boolean usesMessages =
        peers.values().stream().anyMatch(peer -> peer.files() != null)
            || (origin.hasRdma && peers.size() < owners.size());
    long wanted = BUFFER_BYTES + (usesMessages ? RendezvousRequests.MAX_BUFFER_BYTES : 0);
    ReaderBudget buffers = origin.buffers;
    long held = buffers.tryAcquire(context, wanted) ? wanted : 0;
    if (held == 0) {
      String why = "its task had too many unfinished readers";
      task.counters().events().fellBack(FallbackKinds.FETCH_ONLY, why);
      owners.forEach(owner -> peers.putIfAbsent(owner, PeerAccess.UNKNOWN));
      peers.replaceAll((id, peer) -> PeerAccess.unreached(List.of(), false, peer.mayHoldRaw()));
    }
    boolean inBatches = SortShuffleManager.canUseBatchFetch(ranges.start, ranges.end, context);
    BlockReadRouter router =
        new BlockReadRouter(
            task,
            origin.files,
            peers,
            late -> origin.peers.reach(self, late, killCheck),
            inBatches);
    if (isMerged) {
      router.lookUpAll(blocks);
    }
    List<BlockReadRouter.BlockGroup> groups = router.route(blocks, null);
    task.countWait(System.nanoTime() - startNanos);
    FallbackFrameReader frames = new FallbackFrameReader(router);
    if (isMerged && areMostlyAskedFor(groups)) {
      frames.readFirst(new BlockReadRouter.BlockGroup(Route.MERGED, blocks), merged(inBatches), 0);
    } else {
      frames.readFirst(groups, 0);
    }
    return new BlockCursor(task, frames, () -> buffers.release(context, held));
  }

  /** Whether owners would have to be asked for more than half of the bytes. */
  private boolean areMostlyAskedFor(List<BlockReadRouter.BlockGroup> groups) {
    var asked = groups.stream().filter(group -> group.route().comesAfter(Route.FILES));
    long bytes = asked.mapToLong(group -> Block.reportedSize(group.blocks())).sum();
    return 2 * bytes > Block.reportedSize(blocks);
  }

  /** What a shuffle service has merged of a pushed shuffle, and the blocks that it has not. */
  private BlockTransport merged(boolean inBatches) {
    var listed =
        tracker.getPushBasedShuffleMapSizesByExecutorId(
            dependency.shuffleId(), ranges.startMap, ranges.endMap, ranges.start, ranges.end);
    task.counters().add(Counter.READ_MERGED, 1);
    return new SparkFetchTransport(task, listed.iter(), inBatches && listed.enableBatchFetch());
  }

  private Iterator<Product2<K, C>> combineAndSort(Iterator<Tuple2<Object, Object>> records) {
    TaskContext context = task.context();
    Option<Aggregator<K, Object, C>> aggregator = dependency.aggregator();
    if (dependency.mapSideCombine()) {
      // The values that arrive are combiners already.
      var merge = aggregator.get().mergeCombiners();
      aggregator = Option.apply(cast(new Aggregator<K, C, C>(combiner -> combiner, merge, merge)));
    }
    Iterator<Product2<K, Object>> pairs = cast(records);
    Iterator<Product2<K, C>> result;
    if (dependency.keyOrdering().isDefined() && aggregator.isDefined()) {
      result =
          SparkSorters.forRead(context, dependency, aggregator).insertAllAndUpdateMetrics(pairs);
    } else if (dependency.keyOrdering().isDefined()) {
      result = sort(pairs);
    } else if (aggregator.isDefined()) {
      result = cast(aggregator.get().combineValuesByKey(pairs, context));
    } else {
      return cast(records);
    }
    return new InterruptibleIterator<>(context, result);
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

  /** Deserialized records have no static types, and Java does not know Scala's covariance. */
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  private static <T> T cast(Object value) {
    return (T) value;
  }
}
