package dev.slipstream.model.tensor;

import java.io.Serializable;
import java.util.List;

/** What a model takes and gives, in the order of an engine's tensors. */
public record ModelSignature(List<ModelPort> inputs, List<ModelPort> outputs)
    implements Serializable {
  public ModelSignature {
    inputs = List.copyOf(inputs);
    outputs = List.copyOf(outputs);
  }
}
