package dev.slipstream.cli;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.SqlTypeNames;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;

/** Says what a model looks like from SQL, and where it would run. It needs no GPU. */
public final class ExplainCommand {
  private static final String USAGE =
      """
      usage: explain MODEL.onnx
      Prints a model's inputs and outputs as Spark types, and whether it runs on the GPU.
      It exits with 0 if it does, 1 if it would run on the CPU, and 2 if it cannot be used.\
      """;

  /** Stands in for each size that the model leaves open. */
  private static final long TRIAL_SIZE = 8;

  private ExplainCommand() {}

  public static int run(List<String> arguments, PrintWriter out, PrintWriter err) {
    if (arguments.contains("--help") || arguments.contains("-h")) {
      out.println(USAGE);
      return 0;
    }
    if (arguments.size() != 1) {
      err.println(USAGE);
      return 2;
    }
    try {
      return explain(OnnxModel.load(Path.of(arguments.get(0))), out);
    } catch (IOException | IllegalArgumentException e) {
      err.println(e.getMessage());
      return 2;
    }
  }

  private static int explain(OnnxModel model, PrintWriter out) {
    ModelSignature signature = model.signature();
    out.println("Inputs, in the order of the arguments:");
    signature.inputs().forEach(port -> print(port, out));
    out.println("Outputs:");
    signature.outputs().forEach(port -> print(port, out));
    out.println("onnx_predict returns " + SqlTypeNames.ofResult(signature));
    List<Shape> shapes = signature.inputs().stream().map(ExplainCommand::trialShape).toList();
    BatchInvariantEngine.whyRowByRow(model, shapes)
        .ifPresent(why -> out.println("It runs row by row, which is slow: " + why));
    try {
      int launches = OnnxProgram.of(model).plan(shapes).steps().size();
      if (!OnnxProgram.hasKernels()) {
        throw new UnsupportedModelException("this jar was built without nvcc");
      }
      out.println(
          "It runs on the GPU: %d nodes become %d launches."
              .formatted(model.nodeCount(), launches));
      return 0;
    } catch (UnsupportedModelException e) {
      out.println("It runs on the CPU: " + e.getMessage());
      return 1;
    }
  }

  private static Shape trialShape(ModelPort input) {
    return new Shape(
        input.shape().dimensions().stream()
            .map(size -> size == Shape.ANY ? TRIAL_SIZE : size)
            .toList());
  }

  private static void print(ModelPort port, PrintWriter out) {
    out.println(
        "  %-24s %-24s %s %s"
            .formatted(port.name(), SqlTypeNames.of(port), port.type(), port.shape()));
  }
}
