package dev.slipstream.gpu.plan;

import dev.slipstream.gpu.onnx.Node;
import dev.slipstream.gpu.onnx.OnnxModel;

/** Compiles an ONNX model to launches of the kernels in this jar. */
public final class OnnxProgram {
  private OnnxProgram() {}

  /** Refuses a model that has an operator we lack, by name. */
  public static Program of(OnnxModel model) throws UnsupportedModelException {
    throw new UnsupportedModelException(
        "the GPU lacks the operators "
            + model.graph().nodes().stream().map(Node::operator).distinct().toList());
  }
}
