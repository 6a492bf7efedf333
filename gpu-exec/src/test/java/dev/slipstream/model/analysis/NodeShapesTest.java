package dev.slipstream.model.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The corners that the compiler needs of the rules. ONNX's own cases cover the rest, through it.
 */
class NodeShapesTest {
  @TempDir Path folder;

  private NodeShapes shapesOf(String shape, String nodes) throws IOException {
    Path file = ModelText.write(folder, "in x FLOAT %s; %s; out y FLOAT".formatted(shape, nodes));
    OnnxGraph graph = OnnxModel.load(file).graph();
    Map<String, Tensor> constants = new HashMap<>();
    graph
        .initializers()
        .forEach((name, stored) -> constants.put(name, ((StoredTensor.Loaded) stored).tensor()));
    OnnxNode node = graph.nodes().get(0);
    Map<String, Shape> inputs = Map.of("x", graph.inputs().get(0).shape().orElseThrow());
    return new NodeShapes(node, 20, inputs, constants);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          0,3 | [[0, 3]] | s = ints -1; e = ints -9; a = ints 0; y = Slice x s e a s
          0,3 | [[0, 3]] | y = Flatten x
          2,3 | [[2, 3], [2, 1], [2, 1]] | w = weights 3; y = LayerNormalization x w
          3 | [[3]] | y = ai.onnx.ml.Scaler x
          1 | [[4]] | s = floats 0; e = floats 1; d = floats 0.3; y = Range s e d
          1 | [[1]] | a = ints 9223372036854775807; y = Add a a
          """)
  void givesShapes(String shape, String expected, String nodes) throws IOException {
    assertThat(shapesOf(shape, nodes).outputs()).hasToString(expected);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          names an axis twice | a = ints 0,-4; y = Unsqueeze x a
          names an axis twice | y = Transpose x perm=[0,0]
          is no order of 2 axes | y = Transpose x perm=[0]
          its step is 0 | s = ints 0; y = Slice x s s s s
          no axis 2 at rank 2 | y = Softmax x axis=2
          its k is not one number | k = ints 1,1; y i = TopK x k
          """)
  void namesTheFaultOfAMalformedNode(String fault, String nodes) {
    assertThatThrownBy(() -> shapesOf("2,3", nodes)).hasMessageContaining(fault);
  }
}
