package dev.slipstream.search;

import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Keeps a block's items on the GPU as the weights of a model. A tile of queries is one replay of
 * its graph, which returns only each query's most promising groups of items.
 */
final class GpuFilter implements AutoCloseable {
  /** With its spare groups, this is within what the GPU's TopK picks. */
  static final int MAX_K = 1000;

  private final SearchEngines engines;
  private final ItemMatrix matrix;
  private final int allGroups;
  private final int groupsReturned;
  private final InferenceEngine model;

  GpuFilter(SearchEngines engines, ItemMatrix matrix, int k) {
    this.engines = engines;
    this.matrix = matrix;
    allGroups = matrix.rows().rows() / ItemMatrix.GROUP_SIZE;
    groupsReturned = Math.min(allGroups, k + CandidateList.SPARE);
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
    return tile.settle(
        row ->
            new CandidateList(
                IntStream.range(row * groupsReturned, (row + 1) * groupsReturned)
                    .mapToObj(at -> new Neighbours.Match((int) groups.get(at), bounds.get(at)))
                    .toList(),
                ItemMatrix.GROUP_SIZE,
                groupsReturned == allGroups),
        matrix,
        ranker);
  }

  @Override
  public void close() {
    model.close();
  }
}
