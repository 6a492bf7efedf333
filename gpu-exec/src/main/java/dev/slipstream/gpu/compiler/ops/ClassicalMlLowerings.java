package dev.slipstream.gpu.compiler.ops;

import dev.slipstream.gpu.compiler.ir.IrValue;
import dev.slipstream.gpu.compiler.ir.LoweringException;
import dev.slipstream.gpu.compiler.ir.NormalizationKind;
import dev.slipstream.gpu.compiler.ir.Opcode;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ElementType;
import java.util.List;

/**
 * The operators of classical machine learning that scikit-learn's exports use. Where their
 * specification is silent, they answer as ONNX Runtime does.
 */
final class ClassicalMlLowerings {
  private static final String PREFIX = OnnxNode.ML_DOMAIN + ".";

  private ClassicalMlLowerings() {}

  static void addTo(LoweringTable table) {
    // The keys are in the output's port.
    table.add(PREFIX + "ZipMap", ClassicalMlLowerings::rows);
    table.add(PREFIX + "Scaler", ClassicalMlLowerings::scaler);
    table.add(PREFIX + "Normalizer", ClassicalMlLowerings::normalizer);
    table.add(PREFIX + "ArrayFeatureExtractor", ClassicalMlLowerings::extract);
    table.add(PREFIX + "LinearRegressor", ClassicalMlLowerings::regressor);
    table.addWithOutputs(PREFIX + "LinearClassifier", ClassicalMlLowerings::classifier);
  }

  /** The input as a matrix of floats, where a vector is one row. */
  private static IrValue rows(LoweringContext call) {
    IrValue input = call.math().cast(call.input(0), ElementType.FLOAT);
    return input.rank() == 1 ? input.reshape(1, input.count()) : input;
  }

  private static IrValue floats(LoweringContext call, String attribute) {
    return IrValue.ofFloats(call.node().floats(attribute));
  }

  private static IrValue scaler(LoweringContext call) {
    // The difference would have to be taken in doubles.
    LoweringException.unless(
        call.input(0).type() != ElementType.DOUBLE, "it does not take DOUBLE on the GPU");
    IrValue centered = call.math().apply(Opcode.SUB, rows(call), floats(call, "offset"));
    return call.math().apply(Opcode.MUL, centered, floats(call, "scale"));
  }

  private static IrValue normalizer(LoweringContext call) {
    String norm = call.node().string("norm", "MAX");
    NormalizationKind kind =
        switch (norm) {
          case "MAX" -> NormalizationKind.BY_MAX;
          case "L1" -> NormalizationKind.BY_L1;
          case "L2" -> NormalizationKind.BY_L2;
          default -> throw new LoweringException("it has the norm " + norm);
        };
    return call.reductions().normalize(kind, rows(call), 1, 0);
  }

  private static IrValue extract(LoweringContext call) {
    return call.gathers().gather(call.input(0), call.input(1), call.input(0).rank() - 1, false);
  }

  private static IrValue regressor(LoweringContext call) {
    return transform(call, linear(call, call.node().integer("targets", 1)));
  }

  private static List<IrValue> classifier(LoweringContext call) {
    IrValue labels =
        call.node().strings("classlabels_strings").isEmpty()
            ? IrValue.ofLongs(call.node().integers("classlabels_ints"))
            : IrValue.ofStrings(call.node().strings("classlabels_strings"));
    int classes = call.node().floats("intercepts").size();
    boolean binary = classes == 1;
    LoweringException.unless(
        labels.count() == (binary ? 2 : classes),
        "it has " + labels.count() + " labels for " + classes + " scores");
    ElementwiseBuilder math = call.math();
    IrValue scores = linear(call, classes);
    IrValue winners =
        binary
            ? math.cast(math.apply(Opcode.LESS, IrValue.scalar(0), scores), ElementType.INT64)
            : call.reductions().top(scores, 1, 1, true, false).indexes();
    IrValue picked = call.gathers().gather(labels, winners.reshape(winners.count()), 0, false);
    if (!binary) {
      return List.of(picked, transform(call, scores));
    }
    IrValue transformed =
        postTransform(call).equals("LOGISTIC")
            ? math.apply(Opcode.SIGMOID, scores)
            : transform(call, scores);
    IrValue complement = math.apply(Opcode.SUB, IrValue.scalar(1), transformed);
    return List.of(picked, call.movement().concat(List.of(complement, transformed), 1));
  }

  private static IrValue linear(LoweringContext call, long targets) {
    IrValue input = rows(call);
    IrValue coefficients = floats(call, "coefficients").reshape(targets, input.shape().get(1));
    IrValue product = call.products().multiply(input, false, coefficients, true, 1);
    return call.node().floats("intercepts").isEmpty()
        ? product
        : call.math().apply(Opcode.ADD, product, floats(call, "intercepts").reshape(targets));
  }

  private static String postTransform(LoweringContext call) {
    return call.node().string("post_transform", "NONE");
  }

  /** A lone score stays as it is. */
  private static IrValue transform(LoweringContext call, IrValue scores) {
    String transform = postTransform(call);
    IrValue transformed =
        switch (transform) {
          case "NONE" -> scores;
          case "LOGISTIC" -> call.math().apply(Opcode.SIGMOID, scores);
          case "SOFTMAX" -> call.reductions().normalize(NormalizationKind.SOFTMAX, scores, 1, 0);
          default -> throw new LoweringException("the GPU lacks the post_transform " + transform);
        };
    return scores.shape().get(1) == 1 ? scores : transformed;
  }
}
