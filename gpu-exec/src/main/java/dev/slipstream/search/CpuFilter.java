package dev.slipstream.search;

import java.nio.FloatBuffer;

/** Has ONNX Runtime bound every pair, a tile at a time, and ranks those that might count. */
final class CpuFilter {
  private final SearchEngines engines;
  private final ItemMatrix matrix;
  private final float[] row;

  CpuFilter(SearchEngines engines, ItemMatrix matrix) {
    this.engines = engines;
    this.matrix = matrix;
    row = new float[matrix.tileRows()];
  }

  void search(QueryTile tile, ExactRanker ranker) {
    for (int first = 0; first < matrix.items(); first += row.length) {
      int count = Math.min(row.length, matrix.items() - first);
      FloatBuffer bounds = engines.multiplyOnCpu(tile.matrix(), matrix.rows().slice(first, count));
      for (int query : tile.queries()) {
        if (bounds == null) {
          ranker.rank(query, first, first + count);
        } else {
          bounds.get(row, 0, count);
          rankCandidates(query, first, count, ranker);
        }
      }
    }
  }

  private void rankCandidates(int query, int first, int count, ExactRanker ranker) {
    for (int at = 0; ; at++) {
      at = nextReaching(matrix.bound().threshold(ranker.neighbours(), query), at, count);
      if (at == count) {
        return;
      }
      ranker.rank(query, first + at, first + at + 1);
    }
  }

  /** The one loop that sees every pair. It has no call in it, so that the JIT unrolls it. */
  private int nextReaching(float threshold, int from, int until) {
    for (int at = from; at < until; at++) {
      if (row[at] >= threshold) {
        return at;
      }
    }
    return until;
  }
}
