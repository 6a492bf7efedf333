package dev.slipstream.search;

import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;

/**
 * Queries that are multiplied together.
 *
 * @param queries the number of each row in its block
 */
record QueryTile(List<Integer> queries, Tensor matrix) {
  /**
   * Settles each row's query with its candidates, and returns the tile of those that had too few.
   */
  Optional<QueryTile> settle(
      IntFunction<CandidateList> ofRow, ItemMatrix items, ExactRanker ranker) {
    List<Integer> unsettled = new ArrayList<>();
    List<Tensor> rows = new ArrayList<>();
    for (int row = 0; row < queries.size(); row++) {
      if (!ofRow.apply(row).settle(queries.get(row), items, ranker)) {
        unsettled.add(queries.get(row));
        rows.add(matrix.slice(row, 1));
      }
    }
    return rows.isEmpty()
        ? Optional.empty()
        : Optional.of(new QueryTile(unsettled, Tensor.concat(rows)));
  }
}
