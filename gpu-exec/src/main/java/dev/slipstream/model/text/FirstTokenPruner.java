package dev.slipstream.model.text;

import dev.slipstream.model.analysis.GraphConstants;
import dev.slipstream.model.analysis.ValueLayout;
import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.StoredTensor;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Leaves out what a head never reads. A classifier or CLS pooling reads only the first token, so
 * all that follows the last attention is computed for that token alone: three quarters of a layer
 * less.
 */
final class FirstTokenPruner {
  private static final Set<String> ELEMENTWISE =
      Set.of(
          "Add",
          "Cast",
          "Div",
          "Erf",
          "Gelu",
          "Identity",
          "Mul",
          "Pow",
          "Relu",
          "Sigmoid",
          "Sqrt",
          "Sub",
          "Tanh");

  /** That of [batch, tokens, features]. */
  private static final int RANK = 3;

  private final OnnxGraph graph;
  private final Map<String, OnnxNode> producers;
  private final Function<String, Optional<ValueLayout>> layouts;

  /** The values that are read, and whether beyond their first token. */
  private final Map<String, Boolean> isReadWhole = new HashMap<>();

  /** The values that are made for the first token alone. */
  private final Set<String> pruned = new HashSet<>();

  private FirstTokenPruner(OnnxModel model) {
    graph = model.graph();
    producers = graph.producers();
    layouts = ValueLayout.in(model);
  }

  /** The {@code editor} has the {@code model}, whose nodes it has not changed. */
  static void prune(GraphEditor editor, OnnxModel model, Head head) {
    // A subgraph reads values that its node does not list.
    if (model.graph().nodes().stream().allMatch(node -> node.subgraphs().isEmpty())) {
      FirstTokenPruner pruner = new FirstTokenPruner(model);
      pruner.isReadWhole.put(head.input(), !head.readsFirstTokenOnly());
      pruner.followReads();
      pruner.rewrite(editor);
    }
  }

  private void followReads() {
    for (int index = graph.nodes().size() - 1; index >= 0; index--) {
      OnnxNode node = graph.nodes().get(index);
      if (node.outputs().stream().noneMatch(isReadWhole::containsKey)) {
        continue;
      }
      boolean isPruned =
          node.outputs().size() == 1
              && !isReadWhole.getOrDefault(node.outputs().get(0), true)
              && keepsTokensApart(node);
      if (isPruned) {
        pruned.addAll(node.outputs());
      }
      boolean readsWhole = !isPruned && !takesFirstToken(node);
      node.inputs()
          .forEach(
              input ->
                  isReadWhole.merge(input, readsWhole || !hasTokens(input), Boolean::logicalOr));
    }
  }

  private void rewrite(GraphEditor editor) {
    editor.graph().clearValueInfo();
    Map<String, String> firstTokens = new HashMap<>();
    UnaryOperator<String> cut =
        value ->
            pruned.contains(value) || !hasTokens(value)
                ? value
                : firstTokens.computeIfAbsent(value, whole -> editor.first(whole, 1));
    editor.replaceNodes(
        node -> node.getOutputList().stream().noneMatch(isReadWhole::containsKey), unread -> {});
    editor.replaceNodes(
        node -> node.getOutputList().stream().anyMatch(pruned::contains),
        node -> {
          List<String> inputs = node.getInputList().stream().map(cut).toList();
          editor.graph().addNode(node.toBuilder().clearInput().addAllInput(inputs));
        });
  }

  private boolean keepsTokensApart(OnnxNode node) {
    List<String> inputs = node.inputs();
    if (inputs.isEmpty() || !hasTokens(node.outputs().get(0))) {
      return false;
    }
    boolean operandsFit =
        inputs.stream().allMatch(input -> hasTokens(input) || isConstant(input, 1));
    return switch (node.qualifiedOperator()) {
      case "MatMul" ->
          inputs.size() == 2 && hasTokens(inputs.get(0)) && isConstant(inputs.get(1), 2);
      case "LayerNormalization" -> operandsFit && node.integer("axis", -1) == -1;
      case "ReduceMean" -> operandsFit && node.integers("axes").equals(List.of(-1L));
      default -> operandsFit && ELEMENTWISE.contains(node.qualifiedOperator());
    };
  }

  private boolean takesFirstToken(OnnxNode node) {
    if (!node.qualifiedOperator().equals("Gather")
        || node.inputs().size() != 2
        || node.integer("axis", 0) != 1) {
      return false;
    }
    OnnxNode source = producers.get(node.inputs().get(1));
    StoredTensor index =
        source != null && source.qualifiedOperator().equals("Constant")
            ? GraphConstants.of(source)
            : graph.initializers().get(node.inputs().get(1));
    return index instanceof StoredTensor.Loaded loaded
        && loaded.tensor().bytes().equals(ByteBuffer.allocate(Long.BYTES));
  }

  private boolean hasTokens(String value) {
    return layouts
        .apply(value)
        .filter(layout -> layout.batchAxis() == 0 && layout.shape().rank() == RANK)
        .isPresent();
  }

  private boolean isConstant(String value, int mostDimensions) {
    return layouts
        .apply(value)
        .filter(
            layout ->
                layout.batchAxis() == ValueLayout.NO_ROWS
                    && layout.shape().rank() <= mostDimensions)
        .isPresent();
  }
}
