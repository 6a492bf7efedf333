package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.ValueInfo;
import dev.slipstream.model.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * How a value of a graph holds the batch.
 *
 * @param shape for a batch of one row
 * @param batchAxis {@link #NO_ROWS} for a value that is the same for every batch. Each row has an
 *     unbroken run of this axis.
 */
public record ValueLayout(Shape shape, int batchAxis) {
  public static final int NO_ROWS = TensorInfo.NO_ROWS;

  /**
   * Gives the layout of each value that the rules can follow. A size that an input leaves open
   * counts as 1.
   */
  public static Function<String, Optional<ValueLayout>> in(OnnxModel model) {
    List<TensorInfo> inputs = new ArrayList<>();
    for (ValueInfo input : model.graph().inputs()) {
      Shape declared = input.shape().orElse(Shape.of(Shape.ANY, Shape.ANY));
      if (declared.rank() == 0) {
        return name -> Optional.empty();
      }
      Shape shape = declared.replace(Shape.ANY, 1).withRows(TensorInfo.ANY_ROWS);
      inputs.add(new TensorInfo(shape.dimensions(), 0, 1, null));
    }
    GraphAnalysis analysis = new GraphAnalysis(model.graph(), model.opset(), TensorInfo.ANY_ROWS);
    analysis.visitEach(inputs, node -> {});
    return name -> analysis.valueOf(name).flatMap(ValueLayout::of);
  }

  private static Optional<ValueLayout> of(TensorInfo value) {
    List<Long> sizes = new ArrayList<>(value.dimensions());
    if (value.hasRows()) {
      sizes.set(value.axis(), value.run());
    }
    boolean isPlain =
        value.hasRows()
            ? value.size(value.axis()) == value.run() * TensorInfo.ANY_ROWS
                && !TextRules.isPadded(value)
            : !value.holdsBatchSize();
    return Optional.of(new ValueLayout(new Shape(sizes), value.axis())).filter(any -> isPlain);
  }
}
