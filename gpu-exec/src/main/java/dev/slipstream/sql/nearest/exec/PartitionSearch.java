package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.BlockSearch;
import dev.slipstream.search.Neighbours;
import dev.slipstream.search.SearchEngines;
import dev.slipstream.search.SearchListener;
import dev.slipstream.search.SearchListener.SearchCount;
import dev.slipstream.sql.engine.ExecutorEngines;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.IntToLongFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.util.TaskCompletionListener;
import scala.collection.Iterator;

/**
 * One task's search: each block of its partition against each block of the replicated side. The
 * task's end may close it while another thread, such as a Python worker's feeder, still reads rows.
 */
final class PartitionSearch implements SearchListener {
  /** Enough that passing over the other side for each block costs little beside the search. */
  private static final long MAX_STREAMED_BYTES = 64 << 20;

  private static final long MAX_REPLICATED_BYTES = 256 << 20;

  /**
   * With too few queries for a product, items are best ranked while they are in the core's cache.
   */
  private static final long CACHED_BYTES = 512 << 10;

  private record QueryBlock(RowBlock rows, Neighbours neighbours) {}

  private record ItemBlock(RowBlock rows, BlockSearch search) {}

  private final SearchSpec spec;
  private final TaskContext task = TaskContext.get();
  private final Supplier<Iterator<InternalRow>> queryRows;
  private final SearchEngines engines;
  private final SearchRows output;
  private final Blocks<QueryBlock> queries;
  private final Blocks<ItemBlock> items;

  /** Only the replicated side's rows are asked for more than once. */
  PartitionSearch(
      SearchSpec spec,
      Supplier<Iterator<InternalRow>> queryRows,
      Supplier<Iterator<InternalRow>> itemRows) {
    this.spec = spec;
    this.queryRows = queryRows;
    engines = new SearchEngines(ExecutorEngines.current(), ExecutorEngines.taskAddresses(), this);
    output = new SearchRows(spec);
    boolean ofItems = spec.replication() == Replication.BROADCAST_ITEMS;
    queries =
        new Blocks<>(
            queryRows,
            reader(!ofItems, spec.queryVector(), any -> BlockSearch.bytesPerQuery(spec.ranking())),
            rows -> new QueryBlock(rows, new Neighbours(spec.ranking(), rows.size())),
            block -> {});
    items =
        new Blocks<>(
            itemRows,
            reader(ofItems, spec.itemVector(), BlockSearch::bytesPerItem),
            rows -> new ItemBlock(rows, new BlockSearch(spec.ranking(), rows, engines)),
            block -> block.search.close());
    task.addTaskCompletionListener((TaskCompletionListener) ended -> close());
  }

  private BlockReader reader(
      boolean isReplicated, int vectorOrdinal, IntToLongFunction searchBytes) {
    boolean isBroadcast = isReplicated && spec.replication() != Replication.SHUFFLE_QUERIES;
    return new BlockReader(
        task,
        vectorOrdinal,
        isReplicated ? MAX_REPLICATED_BYTES : MAX_STREAMED_BYTES,
        !isBroadcast,
        searchBytes);
  }

  /**
   * For a partition of the items. Of the tasks that have the same queries, one gives their own
   * rows.
   */
  Iterator<InternalRow> partialLists(boolean givesQueries) {
    return closingAfter(
        then(
            output.ofQueries(givesQueries ? queryRows.get() : none()),
            () ->
                items
                    .pass()
                    .flatMap(block -> queries.pass().flatMap(other -> newMatches(other, block)))));
  }

  /**
   * For a partition of the queries. Each comes with its final list, in order, since the items
   * outlive their blocks.
   */
  Iterator<InternalRow> wholeLists(List<InternalRow> allItems) {
    return closingAfter(queries.pass().flatMap(block -> wholeLists(block, allItems)));
  }

  private Iterator<InternalRow> wholeLists(QueryBlock block, List<InternalRow> allItems) {
    for (Iterator<ItemBlock> pass = items.pass(); pass.hasNext(); ) {
      ItemBlock other = pass.next();
      search(block, other, Math.toIntExact(other.rows.first()));
    }
    return eachQuery(block)
        .flatMap(
            query ->
                then(
                    output.ofQueries(
                        ScalaCollections.iterator(List.of(block.rows.rows().get(query)))),
                    () -> matches(block, query, allItems)));
  }

  /** A task may go on to other partitions, as after a coalesce. */
  private Iterator<InternalRow> closingAfter(Iterator<InternalRow> rows) {
    return then(
        rows,
        () -> {
          close();
          return none();
        });
  }

  private Iterator<InternalRow> newMatches(QueryBlock block, ItemBlock other) {
    if (queries.isWhole() && block.rows.size() < BlockSearch.MIN_QUERIES) {
      items.limitTo(CACHED_BYTES);
    }
    search(block, other, 0);
    return eachQuery(block).flatMap(query -> matches(block, query, other.rows.rows()));
  }

  private Iterator<InternalRow> matches(QueryBlock block, int query, List<InternalRow> numbered) {
    return output.ofMatches(
        block.rows.rows().get(query), block.neighbours.takeNew(query), numbered);
  }

  private synchronized void search(QueryBlock block, ItemBlock other, int firstItem) {
    checkCancelled();
    other.search.search(
        block.rows,
        (query, item) -> output.score(block.rows.vector(query), other.rows.vector(item)),
        block.neighbours,
        firstItem);
  }

  private static Iterator<Integer> eachQuery(QueryBlock block) {
    return ScalaCollections.iterator(IntStream.range(0, block.rows.size()).boxed().toList());
  }

  private static Iterator<InternalRow> none() {
    return ScalaCollections.iterator(List.of());
  }

  private static Iterator<InternalRow> then(
      Iterator<InternalRow> first, Supplier<Iterator<InternalRow>> second) {
    return first.$plus$plus(second::get);
  }

  @Override
  public void add(SearchCount count, long amount) {
    spec.metrics().add(count, amount);
  }

  @Override
  public void checkCancelled() {
    task.killTaskIfInterrupted();
    if (task.isCompleted()) {
      throw new CancellationException("a nearest-neighbour join is read after its task has ended");
    }
  }

  private synchronized void close() {
    try (engines) {
      queries.release();
      items.release();
    }
  }
}
