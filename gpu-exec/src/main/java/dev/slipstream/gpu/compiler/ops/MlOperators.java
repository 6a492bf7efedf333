package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.Normalization;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.gpu.compiler.ir.Refusal;
import dev.slipstream.gpu.compiler.ir.Value;
import dev.slipstream.model.onnx.Node;
import dev.slipstream.model.tensor.ElementType;
import java.util.List;

/**
 * The operators of classical machine learning that scikit-learn's exports use. Where their
 * specification is silent, they answer as ONNX Runtime does.
 */
final class MlOperators {
  private static final String PREFIX = Node.ML_DOMAIN + ".";

  private MlOperators() {}

  static void addTo(Operators table) {
    // The keys are in the output's port.
    table.add(PREFIX + "ZipMap", MlOperators::rows);
    table.add(PREFIX + "Scaler", MlOperators::scaler);
    table.add(PREFIX + "Normalizer", MlOperators::normalizer);
    table.add(PREFIX + "ArrayFeatureExtractor", MlOperators::extract);
    table.add(PREFIX + "LinearRegressor", MlOperators::regressor);
    table.addWithOutputs(PREFIX + "LinearClassifier", MlOperators::classifier);
  }

  /** The input as a matrix of floats, where a vector is one row. */
  private static Value rows(NodeCall call) {
    Value input = call.math().cast(call.input(0), ElementType.FLOAT);
    return input.rank() == 1 ? input.reshape(1, input.count()) : input;
  }

  private static Value floats(NodeCall call, String attribute) {
    return Value.ofFloats(call.node().floats(attribute));
  }

  private static Value scaler(NodeCall call) {
    // The difference would have to be taken in doubles.
    Refusal.unless(
        call.input(0).type() != ElementType.DOUBLE, "it does not take DOUBLE on the GPU");
    Value centered = call.math().apply(Opcode.SUB, rows(call), floats(call, "offset"));
    return call.math().apply(Opcode.MUL, centered, floats(call, "scale"));
  }

  private static Value normalizer(NodeCall call) {
    String norm = call.node().string("norm", "MAX");
    Normalization kind =
        switch (norm) {
          case "MAX" -> Normalization.BY_MAX;
          case "L1" -> Normalization.BY_L1;
          case "L2" -> Normalization.BY_L2;
          default -> throw new Refusal("it has the norm " + norm);
        };
    return call.statistics().normalize(kind, rows(call), 1, 0);
  }

  private static Value extract(NodeCall call) {
    return call.movement().gather(call.input(0), call.input(1), call.input(0).rank() - 1, false);
  }

  private static Value regressor(NodeCall call) {
    return transform(call, linear(call, call.node().integer("targets", 1)));
  }

  private static List<Value> classifier(NodeCall call) {
    Value labels =
        call.node().strings("classlabels_strings").isEmpty()
            ? Value.ofLongs(call.node().integers("classlabels_ints"))
            : Value.ofStrings(call.node().strings("classlabels_strings"));
    int classes = call.node().floats("intercepts").size();
    boolean binary = classes == 1;
    Refusal.unless(
        labels.count() == (binary ? 2 : classes),
        "it has " + labels.count() + " labels for " + classes + " scores");
    Arithmetic math = call.math();
    Value scores = linear(call, classes);
    Value winners =
        binary
            ? math.cast(math.apply(Opcode.LESS, Value.scalar(0), scores), ElementType.INT64)
            : call.statistics().top(scores, 1, 1, true, false).indexes();
    Value picked = call.movement().gather(labels, winners.reshape(winners.count()), 0, false);
    if (!binary) {
      return List.of(picked, transform(call, scores));
    }
    Value transformed =
        postTransform(call).equals("LOGISTIC")
            ? math.apply(Opcode.SIGMOID, scores)
            : transform(call, scores);
    Value complement = math.apply(Opcode.SUB, Value.scalar(1), transformed);
    return List.of(picked, call.movement().concat(List.of(complement, transformed), 1));
  }

  private static Value linear(NodeCall call, long targets) {
    Value input = rows(call);
    Value coefficients = floats(call, "coefficients").reshape(targets, input.shape().get(1));
    Value product = call.products().multiply(input, false, coefficients, true, 1);
    return call.node().floats("intercepts").isEmpty()
        ? product
        : call.math().apply(Opcode.ADD, product, floats(call, "intercepts").reshape(targets));
  }

  private static String postTransform(NodeCall call) {
    return call.node().string("post_transform", "NONE");
  }

  /** A lone score stays as it is. */
  private static Value transform(NodeCall call, Value scores) {
    String transform = postTransform(call);
    Value transformed =
        switch (transform) {
          case "NONE" -> scores;
          case "LOGISTIC" -> call.math().apply(Opcode.SIGMOID, scores);
          case "SOFTMAX" -> call.statistics().normalize(Normalization.SOFTMAX, scores, 1, 0);
          default -> throw new Refusal("the GPU lacks the post_transform " + transform);
        };
    return scores.shape().get(1) == 1 ? scores : transformed;
  }
}
