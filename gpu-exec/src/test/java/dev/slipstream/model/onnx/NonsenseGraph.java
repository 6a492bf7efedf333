package dev.slipstream.model.onnx;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** A few well-formed nodes, with no regard for what their operators take. */
final class NonsenseGraph {
  /** Each operator, the least and most inputs that it takes, and its attributes. */
  private static final List<String> OPERATORS =
      List.of(
          """
          Add 2 2; Div 2 2; Mod 2 2 fmod; Pow 2 2; Where 3 3; Clip 1 3; Cast 1 1 to; MatMul 2 2;
          Gemm 2 3 transA transB; Softmax 1 1 axis; LayerNormalization 2 3 axis; TopK 2 2 axis;
          ArgMax 1 1 axis keepdims; ReduceSum 1 2 keepdims; ReduceMean 1 2; CumSum 2 2;
          BatchNormalization 5 5; Shape 1 1 start end; Size 1 1; Reshape 2 2 allowzero;
          Flatten 1 1 axis; Squeeze 1 2; Unsqueeze 2 2; Transpose 1 1 perm[]; Expand 2 2;
          ConstantOfShape 1 1; Range 3 3; Tile 2 2; Slice 3 5; Split 1 2 axis num_outputs;
          Concat 1 3 axis; Gather 2 2 axis; GatherElements 2 2 axis; Pad 2 4; OneHot 3 3 axis;
          Trilu 1 2; Dropout 1 3; Conv 2 3 group pads[] strides[]; MaxPool 1 1 kernel_shape[];
          ai.onnx.ml.ArrayFeatureExtractor 2 2; ai.onnx.ml.ZipMap 1 1 classlabels_int64s[];
          ai.onnx.ml.LinearRegressor 1 1 targets; ai.onnx.ml.Normalizer 1 1\
          """
              .split(";\\s+"));

  private final Random random;
  private final ModelWriter model;
  private final List<String> values = new ArrayList<>();

  private NonsenseGraph(Random random) {
    this.random = random;
    model = new ModelWriter(any(List.of(13, 18, 20)));
  }

  static ModelWriter of(Random random) {
    NonsenseGraph graph = new NonsenseGraph(random);
    graph.values.add(graph.model.input(ElementType.FLOAT, graph.shape(1).withRows(Shape.ANY)));
    for (int left = 1 + random.nextInt(3); left > 0; left--) {
      graph.addNode();
    }
    return graph.model.output(graph.values.get(graph.values.size() - 1), ElementType.FLOAT);
  }

  private void addNode() {
    List<String> words = List.of(any(OPERATORS).split(" "));
    int inputs = random.nextInt(Integer.parseInt(words.get(1)), Integer.parseInt(words.get(2)) + 1);
    Map<String, Object> attributes = new TreeMap<>();
    for (String name : words.subList(3, words.size())) {
      if (random.nextInt(3) > 0) {
        attributes.put(
            name.replace("[]", ""), name.endsWith("[]") ? List.of(number(), number()) : number());
      }
    }
    String[] names = new String[inputs];
    Arrays.setAll(names, i -> random.nextInt(6) < (i == 0 ? 5 : 1) ? any(values) : constant());
    values.add(model.node(words.get(0), attributes, names));
  }

  private String constant() {
    if (random.nextInt(3) == 0) {
      return model.constant(Tensor.zeros(ElementType.FLOAT, shape(0)));
    }
    Shape shape = random.nextInt(4) == 0 ? Shape.of() : Shape.of(random.nextInt(4));
    Tensor integers = Tensor.zeros(ElementType.INT64, shape);
    for (ByteBuffer bytes = integers.bytes(); bytes.hasRemaining(); ) {
      bytes.putLong(number());
    }
    return model.constant(integers);
  }

  private Shape shape(int leastRank) {
    return Shape.of(random.longs(random.nextInt(leastRank, 5), 0, 4).toArray());
  }

  private long number() {
    return random.nextInt(3) == 0 ? any(Mutations.EDGES) : random.nextInt(-1, 3);
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
