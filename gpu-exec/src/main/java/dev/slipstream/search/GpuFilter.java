package dev.slipstream.search;

import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Keeps a block's items on the GPU as the weights of a model. A tile of queries is one replay of
 * its graph, which returns only each query's most promising groups of items.
 */
final class GpuFilter implements AutoCloseable {
  /** With its spare groups, this is within what the GPU's TopK picks. */
  static final int MAX_K = 500;

  private static final int SPARE_GROUPS = 16;

  private final SearchEngines engines;
  private final ItemMatrix matrix;
  private final int allGroups;
  private final int groupsReturned;
  private final InferenceEngine model;

  GpuFilter(SearchEngines engines, ItemMatrix matrix, int k) {
    this.engines = engines;
    this.matrix = matrix;
    allGroups = matrix.rows().rows() / ItemMatrix.GROUP_SIZE;
    groupsReturned = Math.min(allGroups, 2 * k + SPARE_GROUPS);
    model =
        engines.openOnGpu(
            () -> ProductModels.bestGroups(matrix.rows(), ItemMatrix.GROUP_SIZE, groupsReturned));
  }

  /**
   * Returns the queries that are left to the CPU: all if the GPU failed, else those with too many
   * candidates.
   */
  Optional<QueryTile> search(QueryTile tile, ExactRanker ranker) {
    List<Tensor> outputs = engines.runOnGpu(model, tile.matrix(), matrix.items());
    if (outputs == null) {
      return Optional.of(tile);
    }
    FloatBuffer bounds = outputs.get(0).bytes().asFloatBuffer();
    LongBuffer groups = outputs.get(1).bytes().asLongBuffer();
    List<Integer> unsettled = new ArrayList<>();
    for (int row = 0; row < tile.queries().size(); row++) {
      int query = tile.queries().get(row);
      int first = row * groupsReturned;
      long[] before = ranker.neighbours().save(query);
      if (!settle(
          query,
          bounds.slice(first, groupsReturned),
          groups.slice(first, groupsReturned),
          ranker)) {
        // The CPU will offer these items again.
        ranker.neighbours().restore(query, before);
        unsettled.add(row);
      }
    }
    return unsettled.isEmpty() ? Optional.empty() : Optional.of(tile.select(unsettled));
  }

  /** False if a group that was not returned might still hold a neighbour. */
  private boolean settle(int query, FloatBuffer bounds, LongBuffer groups, ExactRanker ranker) {
    for (int at = 0; at < groupsReturned; at++) {
      if (bounds.get(at) < matrix.bound().threshold(ranker.neighbours(), query)) {
        return true;
      }
      int first = (int) groups.get(at) * ItemMatrix.GROUP_SIZE;
      ranker.rank(query, first, Math.min(first + ItemMatrix.GROUP_SIZE, matrix.items()));
    }
    return groupsReturned == allGroups;
  }

  @Override
  public void close() {
    model.close();
  }
}
