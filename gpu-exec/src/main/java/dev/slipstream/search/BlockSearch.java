package dev.slipstream.search;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Searches one block of items, for any number of blocks of queries. One thread uses it at a time.
 */
public final class BlockSearch implements AutoCloseable {
  /** Writing an item into the matrix costs about as much as ranking it for so many queries. */
  public static final int MIN_QUERIES = 4;

  /** In elements of pairs. Less work is done before an engine would have started. */
  private static final long MIN_WORK = 1 << 23;

  /** What ranking a pair costs besides its elements, as a number of them. */
  private static final int WORK_PER_PAIR = 16;

  private final Ranking ranking;
  private final Vectors items;
  private final SearchEngines engines;
  private final long minWork;
  private final List<Integer> itemsOfTwoLengths;
  private @Nullable ItemMatrix matrix;
  private @Nullable GpuFilter gpu;

  public BlockSearch(Ranking ranking, Vectors items, SearchEngines engines) {
    this(ranking, items, engines, MIN_WORK);
  }

  BlockSearch(Ranking ranking, Vectors items, SearchEngines engines, long minWork) {
    this.ranking = ranking;
    this.items = items;
    this.engines = engines;
    this.minWork = minWork;
    itemsOfTwoLengths = ofTwoLengths(items);
  }

  /** The most that one query takes on the heap: its neighbours, and its candidates. */
  public static long bytesPerQuery(Ranking ranking) {
    return 2L * Long.BYTES * ranking.k();
  }

  /** About what one item takes on the heap: its row of the matrix, and the GPU compiler's copy. */
  public static long bytesPerItem(int dimensions) {
    return 2L * Float.BYTES * (dimensions + 2);
  }

  /**
   * Offers the queries' neighbours every item that could be among them.
   *
   * @param firstItem the number under which the block's first item is offered
   */
  public void search(Vectors queries, ExactScorer scorer, Neighbours neighbours, int firstItem) {
    List<Integer> queriesOfTwoLengths = ofTwoLengths(queries);
    if (queriesOfTwoLengths.isEmpty() || itemsOfTwoLengths.isEmpty()) {
      return;
    }
    queriesOfTwoLengths.forEach(query -> requireItemsOfItsLength(queries, query, scorer));
    ExactRanker ranker = new ExactRanker(scorer, neighbours, firstItem, engines.listener());
    int dimensions = items.length(itemsOfTwoLengths.get(0));
    if (repaysProduct(queries.size(), dimensions)) {
      if (matrix == null) {
        matrix = ItemMatrix.of(ranking, dimensions, items);
      }
      for (int first = 0; first < queries.size(); first += matrix.tileRows()) {
        searchTile(matrix, queries, first, ranker);
      }
    } else {
      for (int query = 0; query < queries.size(); query++) {
        ranker.rank(query, 0, items.size());
      }
    }
    engines.listener().add(SearchListener.SearchCount.EXACT_PAIRS, ranker.pairs());
  }

  private boolean repaysProduct(int queries, int dimensions) {
    return queries >= MIN_QUERIES
        && items.size() > 2 * ranking.k()
        && dimensions <= ScoreBound.MAX_DIMENSIONS
        && (long) queries * items.size() * (dimensions + WORK_PER_PAIR) >= minWork;
  }

  private void searchTile(ItemMatrix matrix, Vectors queries, int first, ExactRanker ranker) {
    int count = Math.min(matrix.tileRows(), queries.size() - first);
    Tensor rows = Tensor.zeros(ElementType.FLOAT, Shape.of(count, matrix.bound().columns()));
    FloatBuffer out = rows.bytes().asFloatBuffer();
    List<Integer> bounded = new ArrayList<>();
    for (int query = first; query < first + count; query++) {
      float[] vector = queries.elements(query);
      if (vector == null) {
        continue;
      }
      if (matrix.bound().putQuery(vector, out)) {
        bounded.add(query);
      } else {
        ranker.rank(query, 0, items.size());
      }
    }
    if (!bounded.isEmpty()) {
      tryGpu(matrix, new QueryTile(bounded, rows.slice(0, bounded.size())), ranker)
          .ifPresent(rest -> new CpuFilter(engines, matrix, ranking.k(), ranker).search(rest));
    }
  }

  /** Returns what is left to the CPU. */
  private Optional<QueryTile> tryGpu(ItemMatrix matrix, QueryTile tile, ExactRanker ranker) {
    if (!engines.mayUseGpu() || ranking.k() > GpuFilter.MAX_K) {
      return Optional.of(tile);
    }
    if (gpu == null) {
      gpu = new GpuFilter(engines, matrix, ranking.k());
    }
    return gpu.search(tile, ranker);
  }

  /** The scorer raises its own error. */
  private void requireItemsOfItsLength(Vectors queries, int query, ExactScorer scorer) {
    for (int item : itemsOfTwoLengths) {
      if (queries.length(query) != items.length(item)) {
        throw new IllegalStateException(
            "vectors of unequal lengths have the score " + scorer.score(query, item));
      }
    }
  }

  /**
   * The first vector that is not null, and the first of another length, as far as there are such.
   */
  private static List<Integer> ofTwoLengths(Vectors vectors) {
    List<Integer> rows = new ArrayList<>();
    int known = Vectors.NULL;
    for (int row = 0; row < vectors.size() && rows.size() < 2; row++) {
      int length = vectors.length(row);
      if (length != Vectors.NULL && length != known) {
        rows.add(row);
        known = length;
      }
    }
    return rows;
  }

  @Override
  public void close() {
    if (gpu != null) {
      gpu.close();
    }
  }
}
