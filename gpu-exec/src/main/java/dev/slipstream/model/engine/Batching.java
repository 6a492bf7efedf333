package dev.slipstream.model.engine;

import dev.slipstream.model.analysis.BatchAxis;
import dev.slipstream.model.analysis.Verdict;
import dev.slipstream.model.onnx.Graph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Port;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Signature;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/** How many rows one model may get at a time. Any thread may use it. */
final class Batching {

  private static final int MAX_REMEMBERED_SHAPES = 1024;
  private static final int MAX_FIXED_ROWS = 1 << 20;
  private static final Map<OnnxModel, Batching> BY_MODEL = new WeakHashMap<>();

  /** A batch has no more real rows than the one, and is padded to the other. */
  record Limits(int mostRealRows, int leastRows) {}

  private final Graph graph;
  private final long opset;
  private final Signature signature;
  private final long fixedRows;
  private final Map<List<Shape>, Limits> byShapes = new ConcurrentHashMap<>();
  private final AtomicBoolean explained = new AtomicBoolean();

  /** Keeps no reference to the model, which would keep both for ever. */
  private Batching(OnnxModel model) {
    graph = model.graph();
    opset = model.opsets().getOrDefault("", 0L);
    signature = model.signature();
    fixedRows = fixedRows(signature.inputs());
  }

  static Batching of(OnnxModel model) {
    synchronized (BY_MODEL) {
      return BY_MODEL.computeIfAbsent(model, Batching::new);
    }
  }

  private static long fixedRows(List<Port> inputs) {
    long fixed = Shape.ANY;
    for (Port input : inputs) {
      long rows = input.shape().rank() == 0 ? 0 : input.shape().get(0);
      if (rows == Shape.ANY) {
        continue;
      }
      if (rows < 1 || rows > MAX_FIXED_ROWS || (fixed != Shape.ANY && rows != fixed)) {
        throw new IllegalArgumentException(
            "the model's input '%s' has shape %s; the first dimension of each input must be the batch, %s"
                .formatted(
                    input.name(),
                    input.shape(),
                    fixed == Shape.ANY ? "of 1 to " + MAX_FIXED_ROWS : "which is " + fixed));
      }
      fixed = rows;
    }
    return fixed;
  }

  String outputName(int index) {
    return signature.outputs().get(index).name();
  }

  Limits limitsFor(List<Tensor> inputs) {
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
    return BatchAxis.follow(graph, opset, batched) instanceof Verdict.MayMix mayMix
        ? Optional.of("a row's answer might depend on its batch: " + mayMix.reason())
        : Optional.empty();
  }

  private Limits decide(List<Shape> shapes) {
    if (fixedRows == 1) {
      return new Limits(1, 1);
    }
    Verdict verdict = BatchAxis.follow(graph, opset, shapes);
    if (verdict instanceof Verdict.Apart apart) {
      return fixedRows == Shape.ANY
          ? new Limits(Integer.MAX_VALUE, apart.leastRows())
          : new Limits((int) fixedRows, (int) fixedRows);
    }
    if (verdict instanceof Verdict.MayMix mayMix && !explained.getAndSet(true)) {
      // Looked up here: the command line uses this class, and has no logger.
      LoggerFactory.getLogger(Batching.class)
          .warn(
              "The model with outputs {} runs row by row, which is slow, because a row's answer might depend on its batch: {}",
              signature.outputs().stream().map(Port::name).toList(),
              mayMix.reason());
    }
    return new Limits(1, (int) Math.max(1, fixedRows));
  }
}
