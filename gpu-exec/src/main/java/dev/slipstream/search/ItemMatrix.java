package dev.slipstream.search;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;

/**
 * A block's items as {@link ScoreBound} writes them, padded to whole groups with rows that lose.
 */
record ItemMatrix(ScoreBound bound, int items, Tensor rows) {
  /** The GPU reports on so many neighbouring items at a time, which shortens its selection. */
  static final int GROUP_SIZE = 8;

  private static final int MAX_TILE_ROWS = 1024;
  private static final int MAX_TILE_BYTES = 2 << 20;

  static ItemMatrix of(Ranking ranking, int dimensions, Vectors items) {
    ScoreBound bound = new ScoreBound(ranking, dimensions, items);
    int padded = (items.size() + GROUP_SIZE - 1) / GROUP_SIZE * GROUP_SIZE;
    Tensor rows = Tensor.zeros(ElementType.FLOAT, Shape.of(padded, bound.columns()));
    FloatBuffer out = rows.bytes().asFloatBuffer();
    for (int item = 0; item < padded; item++) {
      bound.putItem(item < items.size() ? items.elements(item) : null, out);
    }
    return new ItemMatrix(bound, items.size(), rows);
  }

  /** How many queries, and on the CPU how many items, go into one product. */
  int tileRows() {
    return Math.min(MAX_TILE_ROWS, MAX_TILE_BYTES / (Float.BYTES * bound.columns()));
  }
}
