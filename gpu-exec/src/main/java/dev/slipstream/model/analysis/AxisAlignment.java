package dev.slipstream.model.analysis;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Lines up the axes of operands with those of a result, as broadcasting and products do. */
final class AxisAlignment {
  /** The place of an axis that is summed over. */
  static final int SUMMED = -1;

  private final List<Long> dimensions;
  private final BitSet variesWithoutRows = new BitSet();
  private int axis = TensorInfo.NO_ROWS;
  private long run = 1;

  AxisAlignment(int rank) {
    dimensions = new ArrayList<>(Collections.nCopies(rank, 1L));
  }

  static TensorInfo broadcast(List<TensorInfo> operands) {
    int rank = operands.stream().mapToInt(TensorInfo::rank).max().orElse(0);
    AxisAlignment result = new AxisAlignment(rank);
    operands.forEach(operand -> result.add(operand, own -> own + rank - operand.rank()));
    return result.value();
  }

  /** Adds an operand, given the place in the result of each of its axes. */
  AxisAlignment add(TensorInfo operand, IntUnaryOperator places) {
    if (operand.holdsBatchSize()) {
      throw AnalysisException.byBatchSize();
    }
    for (int own = 0; own < operand.rank(); own++) {
      int place = places.applyAsInt(own);
      if (own == operand.axis()) {
        if (place == SUMMED
            || (axis != TensorInfo.NO_ROWS && (axis != place || run != operand.run()))) {
          throw new AnalysisException("combines different rows");
        }
        axis = place;
        run = operand.run();
      }
      if (place != SUMMED && operand.size(own) != 1) {
        if (dimensions.get(place) != 1 && dimensions.get(place) != operand.size(own)) {
          throw new AnalysisException("has operands whose shapes do not fit every batch");
        }
        dimensions.set(place, operand.size(own));
        if (own != operand.axis()) {
          variesWithoutRows.set(place);
        }
      }
    }
    return this;
  }

  TensorInfo value() {
    if (axis != TensorInfo.NO_ROWS && variesWithoutRows.get(axis)) {
      throw AnalysisException.byPosition();
    }
    return new TensorInfo(dimensions, axis, run, null);
  }
}
