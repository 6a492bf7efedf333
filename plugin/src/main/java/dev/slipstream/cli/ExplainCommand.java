package dev.slipstream.cli;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.onnx.LocalModelFolder;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.ports.AdaptedModel;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.SqlTypeNames;
import dev.slipstream.model.text.EncoderFolder;
import dev.slipstream.model.text.TextOptions;
import dev.slipstream.model.text.TextTask;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;

/** Says what a model looks like from SQL, and where it would run. It needs no GPU. */
public final class ExplainCommand {
  private static final String USAGE =
      """
      usage: explain MODEL [NAME=VALUE...]
      Prints a model's inputs and outputs as Spark types, and whether it runs on the GPU.
      It exits with 0 if it does, 1 if it would run on the CPU, and 2 if it cannot be used.
      MODEL is an ONNX file, or a model's folder. For a model of text, the rest are a call's named
      arguments, such as pooling=mean.\
      """;

  /** Stands in for each size that the model leaves open. */
  private static final long TRIAL_SIZE = 8;

  private ExplainCommand() {}

  public static int run(List<String> arguments, PrintWriter out, PrintWriter err) {
    if (arguments.contains("--help") || arguments.contains("-h")) {
      out.println(USAGE);
      return 0;
    }
    if (arguments.isEmpty() || !arguments.stream().skip(1).allMatch(word -> word.contains("="))) {
      err.println(USAGE);
      return 2;
    }
    try {
      Map<String, String> options = new TreeMap<>();
      arguments.stream()
          .skip(1)
          .map(word -> word.split("=", 2))
          .forEach(pair -> options.put(pair[0].strip().toLowerCase(Locale.ROOT), pair[1].strip()));
      return explain(Path.of(arguments.get(0)).toAbsolutePath(), options, out);
    } catch (IOException | IllegalArgumentException e) {
      err.println("cannot use the model " + arguments.get(0) + ": " + e.getMessage());
      return 2;
    }
  }

  private static int explain(Path path, Map<String, String> options, PrintWriter out)
      throws IOException {
    boolean isFolder = Files.isDirectory(path);
    LocalModelFolder folder = new LocalModelFolder(isFolder ? path : path.resolveSibling(""));
    String within = isFolder ? "" : path.getFileName().toString();
    LocalModelFolder above = new LocalModelFolder(folder.folder().resolveSibling(""));
    String name = folder.folder().toFile().getName();
    boolean isPart = EncoderFolder.belongsTo(name, folder, above);
    LocalModelFolder whole = isPart ? above : folder;
    // A file alone is one for onnx_predict.
    Optional<TextTask> task =
        isFolder || !options.isEmpty() ? EncoderFolder.taskOf(whole) : Optional.empty();
    List<String> known = task.map(TextTask::options).orElse(List.of());
    if (!known.containsAll(options.keySet())) {
      throw new IllegalArgumentException(
          "it takes the options " + known + ", not " + options.keySet());
    }
    if (task.isPresent()) {
      EncoderFolder files =
          new EncoderFolder(
              whole, (isPart ? name + "/" : "") + within, task.get(), TextOptions.parse(options));
      return explainText(whole, files, task.get(), out);
    }
    AdaptedModel model = AdaptedModel.of(folder.read(isFolder ? folder.onlyOnnxFile() : within));
    OnnxModel withWeights = OnnxModel.parse(model.bytes(), folder.folder());
    printTypes("onnx_predict", model.signature(), out);
    return printDevice(withWeights, out);
  }

  private static int explainText(
      LocalModelFolder folder, EncoderFolder files, TextTask task, PrintWriter out)
      throws IOException {
    AdaptedModel model = AdaptedModel.of(folder.read(files.modelFile()));
    EncoderFolder.Encoder encoder = files.read(model.parsed());
    ByteArrayOutputStream written = new ByteArrayOutputStream(model.bytes().length);
    encoder
        .config()
        .writeModel(
            model.bytes(), name -> Objects.requireNonNull(encoder.files().get(name)), written);
    Path beside = folder.folder().resolve(files.modelFile()).resolveSibling("");
    OnnxModel whole = OnnxModel.parse(written.toByteArray(), beside);
    printTypes(task.functionName(), encoder.config().signature(), out);
    out.printf(
        "It reads %s, cuts a row to %d tokens, and ends in: %s%n",
        files.modelFile(), encoder.config().tokens().maxLength(), encoder.config().head());
    return printDevice(whole, out);
  }

  private static void printTypes(String function, ModelSignature signature, PrintWriter out) {
    out.println("Inputs, in the order of the arguments:");
    signature.inputs().forEach(port -> print(port, out));
    out.println("Outputs:");
    signature.outputs().forEach(port -> print(port, out));
    out.println(function + " returns " + SqlTypeNames.ofResult(signature));
  }

  private static int printDevice(OnnxModel model, PrintWriter out) {
    List<Shape> shapes =
        model.signature().inputs().stream()
            .map(input -> input.shape().replace(Shape.ANY, TRIAL_SIZE))
            .toList();
    BatchInvariantEngine.whyRowByRow(model, shapes)
        .ifPresent(why -> out.println("It runs row by row, which is slow: " + why));
    try {
      int launches = OnnxProgram.of(model).plan(shapes).steps().size();
      if (OnnxProgram.kernels().isEmpty()) {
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

  private static void print(ModelPort port, PrintWriter out) {
    out.println(
        "  %-24s %-24s %s %s"
            .formatted(port.name(), SqlTypeNames.of(port), port.type(), port.shape()));
  }
}
