package dev.slipstream.model.engine;

import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.stream.IntStream;

/**
 * Keeps a row's answer from depending on its batch or on padding. A model with a fixed batch size
 * gets exactly that many rows, and one that is not known to keep rows apart gets one at a time.
 */
public final class BatchInvariantEngine implements InferenceEngine {
  private final InferenceEngine engine;
  private final BatchSizePolicy policy;

  private BatchInvariantEngine(InferenceEngine engine, BatchSizePolicy policy) {
    this.engine = engine;
    this.policy = policy;
  }

  /**
   * What is learnt about a model is kept for as long as the model is, so each task may call this.
   * Closing the result closes {@code engine}.
   *
   * @param model with its side files, whose weights' shapes the rules need
   */
  public static InferenceEngine around(InferenceEngine engine, OnnxModel model) {
    return new BatchInvariantEngine(engine, BatchSizePolicy.of(model));
  }

  /** Says why inputs of these shapes would go one row at a time, if they would. */
  public static Optional<String> whyRowByRow(OnnxModel model, List<Shape> shapes) {
    return BatchSizePolicy.of(model).whyRowByRow(shapes);
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    BatchSizePolicy.RowLimits limits = policy.limitsFor(inputs);
    int rows = inputs.get(0).rows();
    if (rows <= limits.mostRealRows()) {
      return start(inputs, limits, metrics);
    }
    // One piece at a time, since an engine may have room for no more.
    List<List<Tensor>> pieces = new ArrayList<>();
    for (int done = 0; done < rows; done += limits.mostRealRows()) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("interrupted after " + done + " of " + rows + " rows");
      }
      int first = done;
      int count = Math.min(limits.mostRealRows(), rows - first);
      List<Tensor> piece = inputs.stream().map(input -> input.slice(first, count)).toList();
      try (Pending pending = start(piece, limits, metrics)) {
        pieces.add(pending.get());
      }
    }
    List<Tensor> outputs =
        IntStream.range(0, pieces.get(0).size()).mapToObj(i -> join(pieces, i)).toList();
    return () -> outputs;
  }

  private Pending start(
      List<Tensor> inputs, BatchSizePolicy.RowLimits limits, EngineMetrics metrics) {
    int real = inputs.get(0).rows();
    int sent = Math.max(real, limits.leastRows());
    List<Tensor> batch =
        sent == real ? inputs : inputs.stream().map(input -> pad(input, sent)).toList();
    Pending pending =
        engine.submit(batch, sent == real ? metrics : new PaddedBatchMetrics(metrics, real));
    return new Pending() {
      @Override
      public List<Tensor> get() {
        List<Tensor> outputs = pending.get();
        return IntStream.range(0, outputs.size())
            .mapToObj(i -> realRows(outputs.get(i), i, real, sent))
            .toList();
      }

      @Override
      public void close() {
        pending.close();
      }
    };
  }

  private static Tensor pad(Tensor input, int rows) {
    List<Tensor> parts = new ArrayList<>(List.of(input));
    parts.addAll(Collections.nCopies(rows - input.rows(), input.slice(0, 1)));
    return Tensor.concat(parts);
  }

  private Tensor realRows(Tensor output, int index, int real, int sent) {
    // A lone row's answer is all that comes out, even where the model drops or shrinks the batch.
    if (real == 1 && output.shape().rank() == 0) {
      return output.type() == ElementType.STRING
          ? Tensor.ofStrings(Shape.of(1), output.strings())
          : Tensor.of(output.type(), Shape.of(1), output.bytes());
    }
    if (output.shape().rank() > 0 && output.rows() == sent) {
      return real == sent ? output : output.slice(0, real);
    }
    if (real == 1 && output.rows() == 1) {
      return output;
    }
    throw new IllegalArgumentException(
        "the model's output '%s' has shape %s for a batch of %d; its first dimension must be the batch"
            .formatted(policy.outputName(index), output.shape(), sent));
  }

  private Tensor join(List<List<Tensor>> pieces, int index) {
    List<Tensor> parts = pieces.stream().map(piece -> piece.get(index)).toList();
    Shape row = parts.get(0).shape().row();
    for (Tensor part : parts) {
      if (!part.shape().row().equals(row)) {
        throw new IllegalArgumentException(
            "the model's output '%s' has shape %s for one row and %s for another; they must be equal"
                .formatted(policy.outputName(index), row, part.shape().row()));
      }
    }
    return Tensor.concat(parts);
  }

  @Override
  public void close() {
    engine.close();
  }
}
