package dev.slipstream.gpu.compiler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.slipstream.gpu.compiler.ops.LoweringTable;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.onnx.Proto;
import dev.slipstream.model.onnx.StoredTensor;
import dev.slipstream.model.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * ONNX's own test cases, all that use only operators we claim. Each must pass, or be listed in
 * refused-onnx-cases.txt and be refused for the reason given there.
 */
@ExtendWith(TestGpu.class)
class OnnxOperatorTest {
  private static final double TOLERANCE = 1e-5;
  private static final long OLDEST_OPSET = 7;

  /** ONNX has no case for these. {@link AgainstOnnxRuntimeTest} has. */
  private static final Set<String> WITHOUT_CASES =
      Stream.of("LinearClassifier", "LinearRegressor", "Normalizer", "Scaler", "ZipMap")
          .map(name -> OnnxNode.ML_DOMAIN + "." + name)
          .collect(Collectors.toSet());

  private final Set<String> proven = new TreeSet<>(WITHOUT_CASES);
  private final Map<String, String> refusals = new HashMap<>();

  @TestFactory
  Stream<DynamicTest> passesTheCasesOfEveryClaimedOperator() throws Exception {
    String reason = "";
    for (String line : Files.readAllLines(Path.of("src/test/resources/refused-onnx-cases.txt"))) {
      if (line.startsWith("  ")) {
        refusals.put("test_" + line.strip().replace("*", ".*"), reason);
      } else {
        reason = line;
      }
    }
    List<Path> cases = new ArrayList<>();
    for (Path folder : list(caseFolder(), "test_")) {
      // Every valid model must parse, whatever its operators.
      if (LoweringTable.names()
          .containsAll(operators(OnnxModel.load(folder.resolve("model.onnx"))))) {
        cases.add(folder);
      }
    }
    PlanRunner runner = new PlanRunner();
    return Stream.concat(
            cases.stream()
                .map(each -> dynamicTest(each.getFileName().toString(), () -> run(runner, each))),
            Stream.of(
                dynamicTest(
                    "every operator has passed a case",
                    () -> assertThat(proven).containsAll(LoweringTable.names()))))
        .onClose(runner::close);
  }

  private void run(PlanRunner runner, Path folder) throws Exception {
    String name = folder.getFileName().toString();
    Optional<String> refusal = refusals.keySet().stream().filter(name::matches).findFirst();
    for (Path data : list(folder, "test_data_set_")) {
      Map<String, Path> inputs = new LinkedHashMap<>();
      OnnxModel model = withFixedParameters(folder, list(data, "input_"), inputs);
      if (refusal.isPresent()) {
        assertThatThrownBy(
                () -> {
                  GpuProgram program = OnnxProgram.of(model);
                  program.plan(read(inputs.values()).stream().map(Tensor::shape).toList());
                },
                name)
            .isInstanceOf(UnsupportedModelException.class)
            .message()
            .as(name)
            .containsPattern(refusals.get(refusal.get()));
        continue;
      }
      try {
        OnnxProgram.of(model);
        List<Tensor> tensors = read(inputs.values());
        LaunchPlan plan = PlanRunner.plan(model, tensors);
        runner.check(plan, tensors, read(list(data, "output_")), TOLERANCE, name);
      } catch (UnsupportedModelException e) {
        throw new AssertionError(name + " is not listed as refused: " + e.getMessage(), e);
      }
      proven.addAll(operators(model));
    }
  }

  /**
   * The cases give shapes, axes and counts as inputs, where real models have constants. This makes
   * them initializers, and puts the other inputs in {@code left}.
   */
  private static OnnxModel withFixedParameters(
      Path folder, List<Path> files, Map<String, Path> left) throws IOException {
    byte[] bytes = Files.readAllBytes(folder.resolve("model.onnx"));
    OnnxGraph graph = OnnxModel.parse(bytes).graph();
    Set<String> parameters = new HashSet<>();
    for (OnnxNode node : graph.nodes()) {
      int first =
          switch (node.operator()) {
            case "ConstantOfShape", "Range" -> 0;
            case "CumSum",
                "Dropout",
                "Expand",
                "Reshape",
                "Slice",
                "Split",
                "Squeeze",
                "TopK",
                "Unsqueeze" ->
                1;
            default -> node.operator().startsWith("Reduce") ? 1 : node.inputs().size();
          };
      node.inputs().stream().skip(first).forEach(parameters::add);
    }
    Proto initializers = new Proto();
    for (int i = 0; i < files.size(); i++) {
      String name = graph.inputs().get(i).name();
      if (parameters.contains(name)) {
        initializers.add(5, Files.readAllBytes(files.get(i)));
      } else {
        left.put(name, files.get(i));
      }
    }
    // Protobuf merges a message that occurs twice.
    ByteArrayOutputStream merged = new ByteArrayOutputStream();
    merged.write(bytes);
    merged.write(new Proto().add(7, initializers).bytes());
    // A case has the opset in which its operator last changed, so it holds in later ones too.
    if (OnnxModel.parse(bytes).opsets().getOrDefault("", OLDEST_OPSET) < OLDEST_OPSET) {
      merged.write(new Proto().add(8, new Proto().add(2, OLDEST_OPSET)).bytes());
    }
    return OnnxModel.parse(merged.toByteArray());
  }

  private static List<String> operators(OnnxModel model) {
    return model.graph().nodes().stream().map(OnnxNode::qualifiedOperator).toList();
  }

  private static List<Tensor> read(Iterable<Path> files) throws IOException {
    List<Tensor> tensors = new ArrayList<>();
    for (Path file : files) {
      tensors.add(((StoredTensor.Loaded) OnnxModel.parseTensor(Files.readAllBytes(file))).tensor());
    }
    return tensors;
  }

  private static Path caseFolder() throws IOException {
    Path lib = TestGpu.tools().resolve("onnx/lib");
    Optional<Path> found =
        (Files.isDirectory(lib) ? list(lib, "python3").stream() : Stream.<Path>empty())
            .map(python -> python.resolve("site-packages/onnx/backend/test/data/node"))
            .filter(Files::isDirectory)
            .findFirst();
    assumeTrue(found.isPresent(), "needs ONNX's test cases, which bin/test installs in " + lib);
    return found.orElseThrow();
  }

  /** Shorter names first, which puts input_10 after input_9. */
  private static List<Path> list(Path folder, String prefix) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files
          .filter(file -> file.getFileName().toString().startsWith(prefix))
          .sorted(
              Comparator.comparing((Path file) -> file.toString().length())
                  .thenComparing(Path::toString))
          .toList();
    }
  }
}
