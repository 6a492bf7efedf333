package dev.slipstream.search;

import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.util.Optional;

/** Has ONNX Runtime bound every pair, a tile at a time, and ranks those that might count. */
final class CpuFilter {
  /** Takes the items of a tile whose bounds reach a query's threshold. */
  private interface BoundSink {
    float threshold(int row);

    void accept(int row, int item, float bound);
  }

  private final SearchEngines engines;
  private final ItemMatrix matrix;
  private final int listLength;
  private final ExactRanker ranker;
  private final float[] bounds;

  CpuFilter(SearchEngines engines, ItemMatrix matrix, int k, ExactRanker ranker) {
    this.engines = engines;
    this.matrix = matrix;
    this.listLength = k + CandidateList.SPARE;
    this.ranker = ranker;
    bounds = new float[matrix.tileRows()];
  }

  void search(QueryTile tile) {
    rankBestFirst(tile).ifPresent(this::rankInOrder);
  }

  /**
   * Ranks little more than k items for each query. Returns the queries that have too many
   * candidates.
   */
  private Optional<QueryTile> rankBestFirst(QueryTile tile) {
    Neighbours highest =
        new Neighbours(
            new Ranking(VectorMetric.INNER_PRODUCT, true, listLength), tile.queries().size());
    int scanned =
        scan(
            tile,
            new BoundSink() {
              @Override
              public float threshold(int row) {
                return highest.isFull(row) ? highest.worstScore(row) : thresholdOf(tile, row);
              }

              @Override
              public void accept(int row, int item, float bound) {
                highest.offer(row, item, bound);
              }
            });
    return scanned < matrix.items()
        ? Optional.of(tile)
        : tile.settle(
            row -> new CandidateList(highest.takeNew(row), 1, !highest.isFull(row)),
            matrix,
            ranker);
  }

  /** Needs no list, so no number of ties defeats it. */
  private void rankInOrder(QueryTile tile) {
    int scanned =
        scan(
            tile,
            new BoundSink() {
              @Override
              public float threshold(int row) {
                return thresholdOf(tile, row);
              }

              @Override
              public void accept(int row, int item, float bound) {
                ranker.rank(tile.queries().get(row), item, item + 1);
              }
            });
    tile.queries().forEach(query -> ranker.rank(query, scanned, matrix.items()));
  }

  private float thresholdOf(QueryTile tile, int row) {
    return matrix.bound().threshold(ranker.neighbours(), tile.queries().get(row));
  }

  /** Returns how many items it got through: all, unless ONNX Runtime failed. */
  private int scan(QueryTile tile, BoundSink sink) {
    for (int first = 0; first < matrix.items(); first += bounds.length) {
      int start = first;
      Tensor items = matrix.rows().slice(first, Math.min(bounds.length, matrix.items() - first));
      if (!engines.multiplyOnCpu(
          tile.matrix(), items, product -> scanProduct(product, start, items.rows(), sink))) {
        return first;
      }
    }
    return matrix.items();
  }

  private void scanProduct(FloatBuffer product, int first, int count, BoundSink sink) {
    for (int row = 0; product.hasRemaining(); row++) {
      product.get(bounds, 0, count);
      int at = nextReaching(sink.threshold(row), 0, count);
      while (at < count) {
        sink.accept(row, first + at, bounds[at]);
        at = nextReaching(sink.threshold(row), at + 1, count);
      }
    }
  }

  /** The one loop that sees every pair. It has no call in it, so that the JIT unrolls it. */
  private int nextReaching(float threshold, int from, int until) {
    for (int at = from; at < until; at++) {
      if (bounds[at] >= threshold) {
        return at;
      }
    }
    return until;
  }
}
