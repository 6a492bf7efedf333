package dev.slipstream.model.tensor;

import java.io.Serializable;
import java.util.List;

/** What a model takes and gives, in the order of an engine's tensors. */
public record Signature(List<Port> inputs, List<Port> outputs) implements Serializable {
  public Signature {
    inputs = List.copyOf(inputs);
    outputs = List.copyOf(outputs);
  }
}
