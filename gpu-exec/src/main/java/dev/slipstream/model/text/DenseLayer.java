package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.ModelFolder;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.proto.TensorProto;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * A Dense module of sentence-transformers.
 *
 * @param weights the name of their file
 */
record DenseLayer(String weights, int inputs, int outputs, boolean biased, Activation activation)
    implements EmbeddingHead.VectorLayer {
  static final String WEIGHTS = "model.safetensors";

  /** The {@code module} is the path of its folder. Its weights are added to {@code files}. */
  static DenseLayer read(ModelFolder folder, String module, Map<String, byte[]> files)
      throws IOException {
    JsonFile config = JsonFile.required(folder, module + "config.json");
    for (String key : List.of("module_input_name", "module_output_name")) {
      if (config.text(key).filter(name -> !name.equals(EmbeddingHeadReader.POOLED)).isPresent()) {
        throw config.fault("has a " + key + " that is not supported");
      }
    }
    if (config.flag("use_residual", false)) {
      throw config.fault("has use_residual, which is not supported");
    }
    DenseLayer layer =
        new DenseLayer(
            module + WEIGHTS,
            size(config, "in_features"),
            size(config, "out_features"),
            config.flag("bias", true),
            Activation.in(config, "activation_function").orElse(Activation.TANH));
    if (!folder.has(layer.weights)) {
      throw new IOException(
          "it has no " + layer.weights + "; " + ExportAdvice.of(TextTask.EMBED, folder));
    }
    byte[] bytes = folder.read(layer.weights);
    // So that a broken file fails the analysis, and not a task.
    layer.parameters(bytes);
    files.put(layer.weights, bytes);
    return layer;
  }

  private static int size(JsonFile config, String key) throws IOException {
    return config.count(key).orElseThrow(() -> config.fault("has no " + key)).intValue();
  }

  private List<TensorProto.Builder> parameters(byte[] bytes) throws IOException {
    SafetensorsFile file = new SafetensorsFile(weights, bytes);
    TensorProto.Builder matrix = file.tensor("linear.weight", Shape.of(outputs, inputs));
    return biased
        ? List.of(matrix, file.tensor("linear.bias", Shape.of(outputs)))
        : List.of(matrix);
  }

  @Override
  public String appendTo(GraphEditor editor, String vectors, Function<String, byte[]> files)
      throws IOException {
    List<String> operands = new ArrayList<>(List.of(vectors));
    for (TensorProto.Builder parameter : parameters(files.apply(weights))) {
      operands.add(editor.cast(editor.constant(parameter), ElementType.FLOAT));
    }
    if (!biased) {
      // Before opset 11, Gemm needs one.
      operands.add(editor.scalar(0));
    }
    String product = editor.node("Gemm", operands, OnnxDataTypes.integerAttribute("transB", 1));
    return editor.node(activation.operator(), List.of(product));
  }
}
