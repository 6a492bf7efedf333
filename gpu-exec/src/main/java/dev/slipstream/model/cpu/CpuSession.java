package dev.slipstream.model.cpu;

import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.function.Consumer;

/** A session of ONNX Runtime, which can also lend its output where that is too large to copy. */
public interface CpuSession extends InferenceEngine {
  /**
   * The reader gets the first output, which must be of floats, and must not keep it: it is native
   * memory.
   */
  void runInPlace(List<Tensor> inputs, Consumer<FloatBuffer> reader);
}
