package dev.slipstream.model.text;

import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import java.io.Serializable;
import java.util.List;

/**
 * How to get an embedding from a model: all that a folder says, except for its weights and tokens.
 *
 * @param inputs the model's, in its order
 * @param hidden the output that has a vector for each token, or with its own pooling, the embedding
 * @param maxLength in tokens, the special ones included
 * @param prompt goes before each text
 */
public record EncoderConfig(
    List<ModelPort> inputs,
    String hidden,
    Pooling pooling,
    boolean normalized,
    int maxLength,
    boolean lowerCase,
    String prompt)
    implements Serializable {
  static final String IDS = "input_ids";
  static final String MASK = "attention_mask";
  static final String TYPES = "token_type_ids";

  /** How the tokens' vectors become one. */
  public enum Pooling {
    MEAN,
    CLS,
    /** The model does it, in an output of its own. */
    OWN
  }

  public EncoderConfig {
    inputs = List.copyOf(inputs);
  }

  int maskIndex() {
    return inputs.stream().map(ModelPort::name).toList().indexOf(MASK);
  }

  /** The size that the model fixes for this axis of its inputs, or {@link Shape#ANY}. */
  long fixed(int axis) {
    return fixed(inputs, axis);
  }

  static long fixed(List<ModelPort> inputs, int axis) {
    return inputs.stream().mapToLong(input -> input.shape().get(axis)).max().orElse(Shape.ANY);
  }
}
