package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Lines up the axes of operands with those of a result, as broadcasting and products do. */
final class Combination {
  /** The place of an axis that is summed over. */
  static final int SUMMED = -1;

  private final List<Long> dimensions;
  private final BitSet variesWithoutRows = new BitSet();
  private int axis = Value.NO_ROWS;
  private long run = 1;

  Combination(int rank) {
    dimensions = new ArrayList<>(Collections.nCopies(rank, 1L));
  }

  static Value broadcast(List<Value> operands) {
    int rank = operands.stream().mapToInt(Value::rank).max().orElse(0);
    Combination result = new Combination(rank);
    operands.forEach(operand -> result.add(operand, own -> own + rank - operand.rank()));
    return result.value();
  }

  /** Adds an operand, given the place in the result of each of its axes. */
  Combination add(Value operand, IntUnaryOperator places) {
    if (operand.holdsBatchSize()) {
      throw NoProof.byBatchSize();
    }
    for (int own = 0; own < operand.rank(); own++) {
      int place = places.applyAsInt(own);
      if (own == operand.axis()) {
        if (place == SUMMED || (axis != Value.NO_ROWS && (axis != place || run != operand.run()))) {
          throw new NoProof("combines different rows");
        }
        axis = place;
        run = operand.run();
      }
      if (place != SUMMED && operand.size(own) != 1) {
        if (dimensions.get(place) != 1 && dimensions.get(place) != operand.size(own)) {
          throw new NoProof("has operands whose shapes do not fit every batch");
        }
        dimensions.set(place, operand.size(own));
        if (own != operand.axis()) {
          variesWithoutRows.set(place);
        }
      }
    }
    return this;
  }

  Value value() {
    if (axis != Value.NO_ROWS && variesWithoutRows.get(axis)) {
      throw NoProof.byPosition();
    }
    return new Value(dimensions, axis, run, null);
  }
}
