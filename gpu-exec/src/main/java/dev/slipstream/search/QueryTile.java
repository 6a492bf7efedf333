package dev.slipstream.search;

import dev.slipstream.model.tensor.Tensor;
import java.util.List;

/**
 * Queries that are multiplied together.
 *
 * @param queries the number of each row in its block
 */
record QueryTile(List<Integer> queries, Tensor matrix) {
  /** The tile of just these rows. */
  QueryTile select(List<Integer> rows) {
    return new QueryTile(
        rows.stream().map(queries::get).toList(),
        Tensor.concat(rows.stream().map(row -> matrix.slice(row, 1)).toList()));
  }
}
