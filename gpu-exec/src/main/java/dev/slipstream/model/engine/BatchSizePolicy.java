package dev.slipstream.model.engine;

import dev.slipstream.model.analysis.BatchAxisAnalysis;
import dev.slipstream.model.analysis.RowIndependence;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/** How many rows one model may get at a time. Any thread may use it. */
final class BatchSizePolicy {

  private static final int MAX_REMEMBERED_SHAPES = 1024;
  private static final int MAX_FIXED_ROWS = 1 << 20;
  private static final Map<OnnxModel, BatchSizePolicy> BY_MODEL = new WeakHashMap<>();

  /** A batch has no more real rows than the one, and is padded to the other. */
  record RowLimits(int mostRealRows, int leastRows) {}

  private final OnnxGraph graph;
  private final long opset;
  private final ModelSignature signature;
  private final long fixedRows;
  private final Map<List<Shape>, RowLimits> byShapes = new ConcurrentHashMap<>();
  private final AtomicBoolean explained = new AtomicBoolean();

  /** Keeps no reference to the model, which would keep both for ever. */
  private BatchSizePolicy(OnnxModel model) {
    graph = model.graph();
    opset = model.opset();
    signature = model.signature();
    fixedRows = fixedRows(signature.inputs());
  }

  static BatchSizePolicy of(OnnxModel model) {
    synchronized (BY_MODEL) {
      return BY_MODEL.computeIfAbsent(model, BatchSizePolicy::new);
    }
  }

  private static long fixedRows(List<ModelPort> inputs) {
    long fixed = Shape.ANY;
    for (ModelPort input : inputs) {
      long rows = input.shape().rank() == 0 ? 0 : input.shape().get(0);
      if (rows == Shape.ANY) {
        continue;
      }
      if (rows < 1 || rows > MAX_FIXED_ROWS || (fixed != Shape.ANY && rows != fixed)) {
        String batch = fixed == Shape.ANY ? "of 1 to " + MAX_FIXED_ROWS : "which is " + fixed;
        throw new IllegalArgumentException(
            "the model's input '%s' has shape %s; the first dimension of each input must be the batch, %s"
                .formatted(input.name(), input.shape(), batch));
      }
      fixed = rows;
    }
    return fixed;
  }

  String outputName(int index) {
    return signature.outputs().get(index).name();
  }

  RowLimits limitsFor(List<Tensor> inputs) {
    if (inputs.size() != signature.inputs().size()
        || inputs.stream().mapToInt(Tensor::rows).distinct().count() != 1) {
      throw new IllegalArgumentException(
          "the model takes %d inputs with equal numbers of rows, not %s"
              .formatted(signature.inputs().size(), inputs));
    }
    if (byShapes.size() >= MAX_REMEMBERED_SHAPES) {
      byShapes.clear();
    }
    return byShapes.computeIfAbsent(
        inputs.stream().map(input -> input.shape().withRows(fixedRows)).toList(), this::decide);
  }

  Optional<String> whyRowByRow(List<Shape> shapes) {
    if (fixedRows == 1) {
      return Optional.of("its batch size is fixed at 1");
    }
    List<Shape> batched = shapes.stream().map(shape -> shape.withRows(fixedRows)).toList();
    return BatchAxisAnalysis.follow(graph, opset, batched)
            instanceof RowIndependence.Unproven unproven
        ? Optional.of("a row's answer might depend on its batch: " + unproven.reason())
        : Optional.empty();
  }

  private RowLimits decide(List<Shape> shapes) {
    if (fixedRows == 1) {
      return new RowLimits(1, 1);
    }
    RowIndependence independence = BatchAxisAnalysis.follow(graph, opset, shapes);
    if (independence instanceof RowIndependence.Proven proven) {
      return fixedRows == Shape.ANY
          ? new RowLimits(Integer.MAX_VALUE, proven.leastRows())
          : new RowLimits((int) fixedRows, (int) fixedRows);
    }
    if (independence instanceof RowIndependence.Unproven unproven && !explained.getAndSet(true)) {
      // Looked up here: the command line uses this class, and has no logger.
      LoggerFactory.getLogger(BatchSizePolicy.class)
          .warn(
              "The model with outputs {} runs row by row, which is slow, because a row's answer might depend on its batch: {}",
              signature.outputs().stream().map(ModelPort::name).toList(),
              unproven.reason());
    }
    return new RowLimits(1, (int) Math.max(1, fixedRows));
  }
}
