package dev.slipstream.model.text;

import java.io.IOException;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/** The activations of PyTorch that a folder may name. */
public enum Activation {
  IDENTITY("Identity"),
  SIGMOID("Sigmoid"),
  TANH("Tanh"),
  RELU("Relu"),
  SOFTMAX("Softmax");

  private final String operator;

  Activation(String operator) {
    this.operator = operator;
  }

  /** Reads a name such as {@code torch.nn.modules.activation.Tanh}. */
  static Optional<Activation> in(JsonFile config, String key) throws IOException {
    String name = config.text(key).orElse(null);
    if (name == null) {
      return Optional.empty();
    }
    String simple = name.startsWith("torch.") ? name.substring(name.lastIndexOf('.') + 1) : "";
    return Optional.of(
        Stream.of(values())
            .filter(each -> each.operator.equalsIgnoreCase(simple))
            .findFirst()
            .orElseThrow(
                () -> config.fault("has the " + key + " " + name + ", which is not supported")));
  }

  /** ONNX's name for it. */
  String operator() {
    return operator;
  }

  /** In doubles, so that scores near 0 keep their order. */
  double[] apply(double[] logits) {
    DoubleStream values = Arrays.stream(logits);
    return switch (this) {
      case IDENTITY -> logits;
      case SIGMOID -> values.map(logit -> 1 / (1 + Math.exp(-logit))).toArray();
      case TANH -> values.map(Math::tanh).toArray();
      case RELU -> values.map(logit -> Math.max(0, logit)).toArray();
      case SOFTMAX -> {
        double largest = Arrays.stream(logits).max().orElse(0);
        double[] powers = values.map(logit -> Math.exp(logit - largest)).toArray();
        double sum = Arrays.stream(powers).sum();
        yield Arrays.stream(powers).map(power -> power / sum).toArray();
      }
    };
  }
}
