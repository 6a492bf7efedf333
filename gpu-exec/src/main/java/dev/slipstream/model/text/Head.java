package dev.slipstream.model.text;

import dev.slipstream.model.onnx.GraphEditor;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.function.Function;

/** What follows the encoder: some nodes in its graph, and a last step on the host. */
public sealed interface Head extends Serializable permits EmbeddingHead, ScoreHead {
  /** The model's output that it reads. */
  String input();

  /** Whether that has a vector for each token, of which it reads just the first. */
  boolean readsFirstTokenOnly();

  /** What a call returns. */
  List<ModelPort> outputs();

  /**
   * Appends its nodes, and returns the value that has a vector of floats for each row.
   *
   * @param files by name, those that {@link EncoderFolder} has attached
   */
  String appendTo(GraphEditor editor, Function<String, byte[]> files) throws IOException;

  /** Turns those vectors into the {@link #outputs}. */
  List<Tensor> finish(Tensor vectors);
}
