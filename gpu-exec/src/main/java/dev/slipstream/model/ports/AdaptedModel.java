package dev.slipstream.model.ports;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.util.List;

/**
 * A model whose ports an engine can serve.
 *
 * @param bytes the very array that was given, if its ports needed no change
 * @param parsed those bytes, without the side files
 * @param signature with the keys of the inputs that were maps
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record AdaptedModel(byte[] bytes, OnnxModel parsed, ModelSignature signature) {
  /**
   * Rewrites the model where it must.
   *
   * @throws IllegalArgumentException if a port has a type that cannot be served
   */
  public static AdaptedModel of(byte[] original) throws IOException {
    byte[] bytes = original;
    OnnxModel parsed = OnnxModel.parse(bytes);
    requireTreesForEachTarget(parsed.graph());
    GraphEditor types = new GraphEditor(bytes, "types");
    PortTypeAdapter adapter = new PortTypeAdapter(types, parsed.graph());
    if (adapter.adapt()) {
      bytes = types.build().toByteArray();
      parsed = OnnxModel.parse(bytes);
    }
    GraphEditor shapes = new GraphEditor(bytes, "shapes");
    if (new OutputShapeAdapter(shapes, parsed).adapt()) {
      bytes = shapes.build().toByteArray();
      parsed = OnnxModel.parse(bytes);
    }
    ModelSignature tensors = parsed.signature();
    List<ModelPort> inputs =
        tensors.inputs().stream()
            .map(
                port ->
                    new ModelPort(
                        port.name(), port.type(), port.shape(), adapter.keysOf(port.name())))
            .toList();
    return new AdaptedModel(bytes, parsed, new ModelSignature(inputs, tensors.outputs()));
  }

  /**
   * onnxmltools writes XGBoost's trees so. The file runs, and all its answers are wrong. A
   * classifier with this fault cannot always be told from a sound one.
   */
  private static void requireTreesForEachTarget(OnnxGraph graph) {
    for (OnnxNode node : graph.nodes()) {
      if (node.operator().equals("TreeEnsembleRegressor")
          && node.integer("n_targets", 1) > 1
          && node.integers("target_ids").stream().allMatch(target -> target == 0)) {
        throw new IllegalArgumentException(
            "the model has %d targets, and its converter gave all trees to the first; train and convert a model for each target"
                .formatted(node.integer("n_targets", 1)));
      }
    }
  }
}
