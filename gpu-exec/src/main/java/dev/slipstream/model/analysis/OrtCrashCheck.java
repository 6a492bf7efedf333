package dev.slipstream.model.analysis;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Finds the malformed nodes on which ONNX Runtime 1.29 is known to end the process or to hang, and
 * not to throw. It sees those of the main graph whose operands the rules can follow. They are the
 * kinds that {@code FuzzTest} has found, so a model written to do harm can find others.
 */
public final class OrtCrashCheck {
  /** Stands for a size that the model leaves open. */
  private static final long SOME_SIZE = 2;

  private static final long MAX_DIAGONAL = 1L << 62;

  private OrtCrashCheck() {}

  /** Names the first such node and its fault. */
  public static Optional<String> find(OnnxGraph graph, long opset, List<Shape> inputs) {
    List<String> found = new ArrayList<>();
    new GraphAnalysis(graph.sorted(), opset, TensorInfo.ANY_ROWS)
        .visitEach(
            inputs.stream().map(OrtCrashCheck::example).toList(),
            call -> {
              String fault = faultOf(call);
              if (fault != null) {
                found.add(call.node() + " " + fault);
              }
            });
    return found.stream().findFirst();
  }

  private static TensorInfo example(Shape shape) {
    return TensorInfo.constant(shape.replace(Shape.ANY, SOME_SIZE).dimensions());
  }

  private static @Nullable String faultOf(NodeContext call) {
    String operator = call.node().operator();
    return switch (operator.startsWith("Reduce") ? "Reduce" : operator) {
      case "Split" ->
          call.integer("num_outputs", 0) > call.node().outputs().size()
              ? "has fewer outputs than num_outputs"
              : null;
      case "OneHot" -> isEmpty(call.any(1)) ? "has no depth" : null;
      case "Conv" -> isEmpty(call.any(1)) ? "has no weights" : null;
      case "Normalizer" -> call.any(0).rank() == 0 ? "is given a scalar" : null;
      case "Reduce" ->
          call.any(1).rank() == 0 && isEmpty(call.any(0)) ? "has a scalar for its axes" : null;
      case "Trilu" ->
          call.sizes(1).stream().anyMatch(k -> k < -MAX_DIAGONAL || k > MAX_DIAGONAL)
              ? "has a diagonal out of range"
              : null;
      case "Gather" -> rankFault(call.any(0).rank() + call.any(1).rank() - 1);
      case "ConstantOfShape" -> rankFault(call.any(0).elements());
      case "Expand" -> rankFault(call.any(1).elements());
      case "Reshape" ->
          stretchesAShape(call)
              ? "asks for more elements than it has"
              : rankFault(call.any(1).elements());
      default -> null;
    };
  }

  /** Shape inference makes an object of each dimension. */
  private static @Nullable String rankFault(long rank) {
    return rank > TensorInfo.MAX_RANK
        ? "makes a tensor of over " + TensorInfo.MAX_RANK + " dimensions"
        : null;
  }

  /** Shape inference believes the new length, and takes it for a later tensor's rank. */
  private static boolean stretchesAShape(NodeContext call) {
    Tensor target = call.stored().get(call.node().inputs().get(1));
    return target != null
        && target.type() == ElementType.INT64
        && target.shape().elements() == 1
        && target.bytes().getLong() > GraphConstants.MAX_KNOWN_INTEGERS
        && call.any(0).integers() != null;
  }

  private static boolean isEmpty(TensorInfo value) {
    return value.dimensions().contains(0L);
  }
}
