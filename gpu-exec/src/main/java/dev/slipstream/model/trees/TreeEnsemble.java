package dev.slipstream.model.trees;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.concurrent.CancellationException;

/**
 * Adds up the leaves that rows reach. Any thread may use it.
 *
 * <p>A branch on a split is mispredicted about half the time, so there is none: a block of rows
 * goes down a tree a level at a time, each step is arithmetic, and the processor overlaps the rows'
 * steps. Features become integers of the same order, with NaN as the least or the greatest.
 */
final class TreeEnsemble {
  static final int COLUMN_BITS = 12;
  static final int CHILD_BITS = Integer.SIZE - COLUMN_BITS;

  private static final int BLOCK_ROWS = 128;

  /** A feature, as the splits see it that send NaN to one side. */
  record Column(int feature, boolean nanIsLeast) {}

  /**
   * One tree, whose root is its first node.
   *
   * @param nodes see {@link #split} and {@link #leaf}
   * @param weights for each node, one for each of the {@code targets}
   */
  @SuppressWarnings("ArrayRecordComponent") // Trees are never compared.
  record Tree(long[] nodes, int depth, int[] targets, float[] weights) {}

  private final List<Column> columns;
  private final List<Tree> trees;
  private final float[] baseValues;
  private final int features;

  TreeEnsemble(List<Column> columns, List<Tree> trees, float[] baseValues) {
    this.columns = List.copyOf(columns);
    this.trees = List.copyOf(trees);
    this.baseValues = baseValues;
    features = columns.stream().mapToInt(Column::feature).max().orElse(-1) + 1;
  }

  /**
   * A row goes to {@code child} if its key is at most {@code limit}, and else to the node after:
   * the low half is such that adding a greater key, as an unsigned number, carries into the child.
   */
  static long split(int column, int limit, int child) {
    return ((long) column << CHILD_BITS | child) << Integer.SIZE
        | ((long) Integer.MAX_VALUE - limit);
  }

  /** A row that has reached it stays there. */
  static long leaf(int self) {
    return split(0, Integer.MAX_VALUE, self);
  }

  /** In the order of the floats, with one key for both zeros. Not for NaN. */
  static int keyOf(float value) {
    int bits = Float.floatToRawIntBits(value);
    int sign = bits >> (Integer.SIZE - 1);
    return ((bits & Integer.MAX_VALUE) ^ sign) - sign;
  }

  int targets() {
    return baseValues.length;
  }

  /** For each row, the sum for each target. The trees are added in ONNX Runtime's order. */
  float[] sums(Tensor input) {
    if (input.type() != ElementType.FLOAT
        || input.shape().rank() != 2
        || input.shape().get(1) < features) {
      throw new IllegalArgumentException(
          "the model's trees read rows of at least %d floats, not %s".formatted(features, input));
    }
    float[] sums = new float[Math.multiplyExact(input.rows(), targets())];
    int[] keys = new int[Math.max(1, columns.size()) * BLOCK_ROWS];
    int[] reached = new int[BLOCK_ROWS];
    for (int first = 0; first < input.rows(); first += BLOCK_ROWS) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("interrupted after " + first + " rows");
      }
      int rows = Math.min(BLOCK_ROWS, input.rows() - first);
      readKeys(input.slice(first, rows), keys);
      for (Tree tree : trees) {
        descend(tree, keys, reached, rows);
        addLeaves(tree, reached, rows, sums, first * targets());
      }
    }
    for (int at = 0; at < sums.length; at++) {
      sums[at] += baseValues[at % targets()];
    }
    return sums;
  }

  private void readKeys(Tensor block, int[] keys) {
    FloatBuffer values = block.bytes().asFloatBuffer();
    int rows = block.rows();
    int width = (int) block.shape().get(1);
    for (int index = 0; index < columns.size(); index++) {
      Column column = columns.get(index);
      int ofNan = column.nanIsLeast ? Integer.MIN_VALUE : Integer.MAX_VALUE;
      for (int row = 0; row < rows; row++) {
        float value = values.get(row * width + column.feature);
        keys[index * BLOCK_ROWS + row] =
            (Float.isNaN(value) ? ofNan : keyOf(value)) - Integer.MIN_VALUE;
      }
    }
  }

  private static void descend(Tree tree, int[] keys, int[] reached, int rows) {
    long root = tree.nodes[0];
    for (int row = 0; row < rows; row++) {
      reached[row] = next(root, keys, row);
    }
    for (int level = 1; level < tree.depth && !haveArrived(tree.nodes, reached, rows); level++) {
      step(tree.nodes, keys, reached, rows);
    }
  }

  private static boolean haveArrived(long[] nodes, int[] reached, int rows) {
    int row = 0;
    while (row < rows && nodes[reached[row]] == leaf(reached[row])) {
      row++;
    }
    return row == rows;
  }

  private static void step(long[] nodes, int[] keys, int[] reached, int rows) {
    for (int row = 0; row < rows; row++) {
      reached[row] = next(nodes[reached[row]], keys, row);
    }
  }

  private static int next(long node, int[] keys, int row) {
    int key = keys[(int) (node >>> (Long.SIZE - COLUMN_BITS)) * BLOCK_ROWS + row];
    return (int) ((node + Integer.toUnsignedLong(key)) >>> Integer.SIZE) & ((1 << CHILD_BITS) - 1);
  }

  private void addLeaves(Tree tree, int[] reached, int rows, float[] sums, int start) {
    int width = tree.targets.length;
    int stride = targets();
    for (int index = 0; index < width; index++) {
      int first = start + tree.targets[index];
      for (int row = 0; row < rows; row++) {
        sums[first + row * stride] += tree.weights[reached[row] * width + index];
      }
    }
  }
}
