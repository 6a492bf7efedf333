package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The modules of sentence-transformers, as ONNX nodes. They then run wherever the model does, and
 * the tokens' vectors never leave there.
 *
 * @param input the model's output, with a vector for each token; or with no {@code poolings}, for
 *     each row
 * @param skippedTokens those of a prompt that the pooling leaves out
 */
public record EmbeddingHead(
    String input, List<Pooling> poolings, int skippedTokens, List<VectorLayer> layers)
    implements Head {
  private static final int OPSET_OF_CUMSUM = 11;

  /** Added to what max pooling must pass over. */
  private static final float FAR_BELOW = -1e9f;

  /** One step after the pooling. */
  public sealed interface VectorLayer extends Serializable permits DenseLayer, Normalize, Truncate {
    String appendTo(GraphEditor editor, String vectors, Function<String, byte[]> files)
        throws IOException;
  }

  /** Scales a vector to length 1. */
  public record Normalize() implements VectorLayer {
    @Override
    public String appendTo(GraphEditor editor, String vectors, Function<String, byte[]> files) {
      return unitLength(editor, vectors, 2);
    }
  }

  /** Keeps a vector's first dimensions. */
  record Truncate(int dimensions) implements VectorLayer {
    @Override
    public String appendTo(GraphEditor editor, String vectors, Function<String, byte[]> files) {
      return editor.node(
          "Slice",
          List.of(vectors, editor.integers(0), editor.integers(dimensions), editor.integers(1)));
    }
  }

  public EmbeddingHead {
    poolings = List.copyOf(poolings);
    layers = List.copyOf(layers);
  }

  /** The other nodes read alike in every opset. */
  int leastOpset() {
    boolean countsTokens =
        skippedTokens > 0
            || poolings.contains(Pooling.WEIGHTED_MEAN)
            || poolings.contains(Pooling.LAST_TOKEN);
    return countsTokens || layers.stream().anyMatch(Truncate.class::isInstance)
        ? OPSET_OF_CUMSUM
        : 0;
  }

  @Override
  public boolean readsFirstTokenOnly() {
    return poolings.equals(List.of(Pooling.CLS));
  }

  @Override
  public List<ModelPort> outputs() {
    return List.of(new ModelPort("embedding", ElementType.FLOAT, Shape.of(Shape.ANY, Shape.ANY)));
  }

  @Override
  public String appendTo(GraphEditor editor, Function<String, byte[]> files) throws IOException {
    List<String> parts =
        (poolings.isEmpty()
                ? Stream.of(input)
                : poolings.stream().map(pooling -> pool(editor, pooling)))
            .map(part -> editor.node("Flatten", List.of(part)))
            .toList();
    String vectors =
        parts.size() == 1
            ? parts.get(0)
            : editor.node("Concat", parts, OnnxDataTypes.integerAttribute("axis", 1));
    for (VectorLayer layer : layers) {
      vectors = layer.appendTo(editor, vectors, files);
    }
    return vectors;
  }

  private String pool(GraphEditor editor, Pooling pooling) {
    return switch (pooling) {
      case CLS -> editor.first(input, 1);
      case MAX -> {
        String left = editor.node("Sub", List.of(editor.scalar(1), pooledTokens(editor)));
        String penalty = editor.node("Mul", List.of(left, editor.scalar(FAR_BELOW)));
        String asColumn = editor.node("Reshape", List.of(penalty, editor.integers(0, -1, 1)));
        yield editor.reduce("ReduceMax", editor.node("Add", List.of(input, asColumn)), 1);
      }
      case MEAN -> weightedSum(editor, unitLength(editor, pooledTokens(editor), 1));
      case MEAN_SQRT_LEN -> weightedSum(editor, unitLength(editor, pooledTokens(editor), 2));
      case WEIGHTED_MEAN -> {
        String weights = editor.node("Mul", List.of(pooledTokens(editor), places(editor, false)));
        yield weightedSum(editor, unitLength(editor, weights, 1));
      }
      case LAST_TOKEN -> {
        String isLast = editor.node("Less", List.of(places(editor, true), editor.scalar(2)));
        yield weightedSum(editor, only(editor, pooledTokens(editor), isLast));
      }
    };
  }

  /** 1 for each token that counts, and 0 for the others. */
  private String pooledTokens(GraphEditor editor) {
    String mask = editor.cast(EncoderConfig.MASK, ElementType.FLOAT);
    return skippedTokens == 0
        ? mask
        : only(
            editor,
            mask,
            editor.node("Greater", List.of(places(editor, false), editor.scalar(skippedTokens))));
  }

  /** Each token's place, from 1. */
  private static String places(GraphEditor editor, boolean fromEnd) {
    String axis = editor.constant(OnnxDataTypes.tensor(ElementType.INT64).addInt64Data(1));
    return editor.node(
        "CumSum",
        List.of(editor.cast(EncoderConfig.MASK, ElementType.FLOAT), axis),
        OnnxDataTypes.integerAttribute("reverse", fromEnd ? 1 : 0));
  }

  private static String only(GraphEditor editor, String weights, String condition) {
    return editor.node("Mul", List.of(weights, editor.cast(condition, ElementType.FLOAT)));
  }

  private String weightedSum(GraphEditor editor, String weights) {
    String asRow = editor.node("Reshape", List.of(weights, editor.integers(0, 1, -1)));
    return editor.node("MatMul", List.of(asRow, input));
  }

  private static String unitLength(GraphEditor editor, String vectors, int norm) {
    return editor.node(
        "LpNormalization", List.of(vectors), OnnxDataTypes.integerAttribute("p", norm));
  }

  @Override
  public List<Tensor> finish(Tensor vectors) {
    return List.of(vectors);
  }

  @Override
  public String toString() {
    String start = poolings.isEmpty() ? "its own " + input : poolings + " pooling";
    return Stream.concat(
            Stream.of(start), layers.stream().map(layer -> layer.getClass().getSimpleName()))
        .collect(Collectors.joining(", "));
  }
}
