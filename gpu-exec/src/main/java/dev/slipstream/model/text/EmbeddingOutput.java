package dev.slipstream.model.text;

import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxNode;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;

/** What a graph has done to an output that is already an embedding, as its last nodes show. */
record EmbeddingOutput(boolean isDense, boolean isNormalized) {
  private static final Set<String> PRODUCTS =
      Set.of(
          "Gemm",
          "MatMul",
          "MatMulInteger",
          "MatMulNBits",
          "DynamicQuantizeMatMul",
          "FusedGemm",
          "FusedMatMul");

  /** What may stand between a Dense module's product and the output. */
  private static final Set<String> AFTER_PRODUCT =
      Set.of(
          "Add",
          "Cast",
          "DequantizeLinear",
          "Div",
          "Erf",
          "Flatten",
          "Gelu",
          "Identity",
          "LpNormalization",
          "Mul",
          "QuantizeLinear",
          "Relu",
          "Reshape",
          "Sigmoid",
          "Softmax",
          "Squeeze",
          "Tanh");

  private static final Set<String> NORMS = Set.of("LpNormalization", "ReduceL2", "Pow", "Sqrt");

  /** What may stand between a norm and the division by it. */
  private static final Set<String> AFTER_NORM =
      Set.of("Add", "Cast", "Clip", "Expand", "Identity", "Max", "Reshape", "Unsqueeze");

  static EmbeddingOutput of(OnnxGraph graph, String output) {
    Set<String> data = new HashSet<>();
    graph.inputs().forEach(input -> data.add(input.name()));
    for (OnnxNode node : graph.nodes()) {
      if (!node.operator().equals("Shape") && node.inputs().stream().anyMatch(data::contains)) {
        data.addAll(node.outputs());
      }
    }
    Map<String, OnnxNode> producers = graph.producers();
    BiFunction<String, Set<String>, Optional<OnnxNode>> source =
        (value, skipped) -> {
          OnnxNode node = producers.get(value);
          // A damaged file may have a ring of nodes.
          for (int left = producers.size();
              left > 0 && node != null && skipped.contains(node.operator());
              left--) {
            node =
                node.inputs().stream()
                    .filter(data::contains)
                    .findFirst()
                    .map(producers::get)
                    .orElse(null);
          }
          return Optional.ofNullable(node);
        };
    boolean isDense =
        source
            .apply(output, AFTER_PRODUCT)
            .filter(
                node ->
                    PRODUCTS.contains(node.operator())
                        && node.inputs().size() > 1
                        && !data.contains(node.inputs().get(1)))
            .isPresent();
    boolean isNormalized =
        source
            .apply(output, Set.of("Cast", "Identity"))
            .flatMap(
                last ->
                    last.operator().equals("Div") && last.inputs().size() == 2
                        ? source.apply(last.inputs().get(1), AFTER_NORM)
                        : Optional.of(last))
            .filter(node -> NORMS.contains(node.operator()))
            .isPresent();
    return new EmbeddingOutput(isDense, isNormalized);
  }
}
