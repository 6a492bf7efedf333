package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static dev.slipstream.model.tensor.ElementType.INT64;
import static java.lang.Double.NEGATIVE_INFINITY;
import static java.lang.Double.NaN;
import static java.lang.Double.POSITIVE_INFINITY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.onnx.OnnxDataTypes;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The kernels give ONNX Runtime's answers. */
@Tag(TestGpu.BUNDLED)
@ExtendWith(TestGpu.class)
class AgainstOnnxRuntimeTest {
  private static final double TOLERANCE = 1e-4;
  private static final String ML = OnnxNode.ML_DOMAIN + ".";
  private static final Tensor ODD_ROWS =
      TestTensors.of(
          FLOAT,
          Shape.of(8, 4),
          Stream.of(
                  new double[] {NaN, 1, 3, 2},
                  new double[] {1, NaN, 3, 2},
                  new double[] {3, 1, 2, NaN},
                  new double[] {NaN, NaN, NaN, NaN},
                  new double[] {2, 2, -1, -1},
                  new double[] {-0.0, 0, -0.0, 0},
                  new double[] {NEGATIVE_INFINITY, 1, NEGATIVE_INFINITY, -200},
                  new double[] {200, POSITIVE_INFINITY, 3e9, POSITIVE_INFINITY})
              .flatMapToDouble(Arrays::stream)
              .toArray());

  private final Random random = new Random(1);
  private final ModelWriter model = new ModelWriter(20);

  @TempDir Path folder;

  private void check(ModelWriter writer, Tensor... inputs) throws Exception {
    check(Files.write(folder.resolve("model.onnx"), writer.bytes()), List.of(inputs), writer);
  }

  private void check(Path file, List<Tensor> inputs, Object description) throws Exception {
    OnnxModel loaded = OnnxModel.load(file);
    try (PlanRunner runner = new PlanRunner()) {
      List<Tensor> expected = RecordedAnswers.of(file, inputs);
      runner.check(PlanRunner.plan(loaded, inputs), inputs, expected, TOLERANCE, description);
    }
  }

  private String input(Tensor tensor) {
    return model.input(tensor.type(), tensor.shape());
  }

  private List<Float> floats(int count) {
    return random.doubles(count, -1, 1).mapToObj(value -> (float) value).toList();
  }

  /** Their products compress well, which keeps the recorded answers small. */
  private Tensor smallIntegers(int rows, int columns) {
    double[] values = random.ints(rows * columns, -3, 4).asDoubleStream().toArray();
    return TestTensors.of(FLOAT, Shape.of(rows, columns), values);
  }

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("slipstream.randomGraphs", 250));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void onARandomGraph(int seed) throws Exception {
    RandomGraph graph = new RandomGraph(seed);
    check(graph.model, graph.inputs.toArray(Tensor[]::new));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "linear-regression",
        "logistic-regression",
        "sklearn-mlp",
        "k-means",
        "pca",
        "torch-mlp",
        "torch-mlp-traced",
        "cosine-top-k",
        "fixed-batch",
        "mixes-rows",
        "transformer",
        "transformer-traced"
      })
  void onARealExport(String name) throws Exception {
    Path file = Path.of("src/test/resources/models", name, "model.onnx");
    ModelPort port = OnnxModel.load(file).signature().inputs().get(0);
    for (long rows :
        port.shape().get(0) > 0 ? List.of(port.shape().get(0)) : List.of(1L, 7L, 70L)) {
      long[] dimensions = port.shape().withRows(rows).toArray();
      Arrays.setAll(dimensions, axis -> dimensions[axis] == Shape.ANY ? 5 : dimensions[axis]);
      Shape shape = Shape.of(dimensions);
      Tensor input =
          port.type() == FLOAT
              ? TestTensors.random(random, 2, dimensions)
              : TestTensors.of(
                  port.type(), shape, random.doubles(shape.elements(), 1, 40).toArray());
      check(file, List.of(input), name + " with " + rows + " rows");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 32, 33, 256})
  void onTheBenchmarksNetwork(int rows) throws Exception {
    check(OnnxProgramTest.benchmarkNetwork(20), TestTensors.random(random, 1, rows, 256));
  }

  @ParameterizedTest
  @CsvSource({"1500, 1300, 19, 128", "700, 750, 35, 64", "70, 33, 100, 32"})
  void onEverySizeOfTileInEveryOrder(int m, int n, int k, int side) throws Exception {
    Tensor a = smallIntegers(m, k);
    Tensor b = smallIntegers(k, n);
    String left = input(a);
    String right = input(b);
    model.output(model.node("MatMul", left, right), FLOAT);
    model.output(model.node("Gemm", Map.of("transA", 1, "transB", 1), right, left), FLOAT);
    assertThat(
            OnnxProgramTest.kernels(PlanRunner.plan(OnnxModel.parse(model.bytes()), List.of(a, b))))
        .containsOnly("product_by_tiles_" + side);
    check(model, a, b);
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "0, 1", "1, 0", "1, 1"})
  void onRunningSumsAlongEachAxis(int exclusive, int reverse) throws Exception {
    Tensor block = TestTensors.random(random, 2, 3, 4, 5);
    String x = input(block);
    for (int axis = -1; axis < 2; axis++) {
      String along = model.constant(TestTensors.of(INT64, Shape.of(), axis));
      model.output(
          model.node("CumSum", Map.of("exclusive", exclusive, "reverse", reverse), x, along),
          FLOAT);
    }
    check(model, block);
  }

  @ParameterizedTest
  @ValueSource(ints = {1024, 1025, 5000})
  void onRowsWiderThanABlock(int width) throws Exception {
    Tensor rows = TestTensors.random(random, 3, 3, width);
    String x = input(rows);
    String scale = model.constant(TestTensors.random(random, 1, width));
    model.output(model.node("LayerNormalization", model.node("Relu", x), scale), FLOAT);
    model.output(
        model.node("Mul", model.node("Softmax", x), model.constant(TestTensors.scalar(width))),
        FLOAT);
    model.output(
        model.node("TopK", 2, Map.of(), x, model.constant(TestTensors.longs(300))).get(1), INT64);
    check(model, rows);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "Relu",
        "Clip",
        "LeakyRelu",
        "Elu",
        "Sigmoid",
        "Tanh",
        "Erf",
        "Sqrt",
        "Log",
        "Exp",
        "Softplus",
        "HardSigmoid",
        "Gelu",
        "Softmax",
        "LogSoftmax",
        "Max",
        "Min"
      })
  void onNanAndInfinity(String operator) throws Exception {
    String x = input(ODD_ROWS);
    model.output(
        operator.startsWith("M")
            ? model.node(
                operator, x, model.constant(TestTensors.of(FLOAT, Shape.of(4), 0, 2, NaN, 2)))
            : model.node(operator, x),
        FLOAT);
    check(model, ODD_ROWS);
  }

  @ParameterizedTest
  @CsvSource({"ArgMax, 0", "ArgMax, 1", "ArgMin, 0", "ArgMin, 1"})
  void onTheBestAmongNanAndTies(String operator, int last) throws Exception {
    Map<String, ?> attributes = Map.of("axis", 1, "select_last_index", last);
    check(model.output(model.node(operator, attributes, input(ODD_ROWS)), INT64), ODD_ROWS);
  }

  @ParameterizedTest
  @CsvSource({"1, 0", "1, 1", "3, 0", "3, 1"})
  void onTheTopAmongNanAndTies(int k, int largest) throws Exception {
    // Among several, where ONNX Runtime puts a NaN depends on its sorting algorithm.
    Tensor rows = k == 1 ? ODD_ROWS : ODD_ROWS.slice(4, 4);
    String count = model.constant(TestTensors.longs(k));
    List<String> top = model.node("TopK", 2, Map.of("largest", largest), input(rows), count);
    check(model.output(top.get(0), FLOAT).output(top.get(1), INT64), rows);
  }

  @Test
  void exceptThatNanComesLastAmongSeveral() throws Exception {
    List<Tensor> inputs = List.of(ODD_ROWS.slice(0, 2));
    String count = model.constant(TestTensors.longs(4));
    model.output(model.node("TopK", 2, Map.of(), input(inputs.get(0)), count).get(1), INT64);
    Tensor expected = TestTensors.of(INT64, Shape.of(2, 4), 2, 3, 1, 0, 2, 3, 0, 1);
    try (PlanRunner runner = new PlanRunner()) {
      runner.check(
          PlanRunner.plan(OnnxModel.parse(model.bytes()), inputs),
          inputs,
          List.of(expected),
          0,
          model);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2"})
  void onReductionsOfNan(String operator) throws Exception {
    String axes = model.constant(TestTensors.longs(1));
    model.output(model.node(operator, model.constant(ODD_ROWS.slice(0, 6)), axes), FLOAT);
    check(model.output(model.node(operator, input(ODD_ROWS), axes), FLOAT), ODD_ROWS);
  }

  @ParameterizedTest
  @EnumSource(names = "STRING", mode = EnumSource.Mode.EXCLUDE)
  void onCastsBothFoldedAndLaunched(ElementType from) throws Exception {
    Tensor values = TestTensors.of(from, Shape.of(7), 0, 1, -1, 2.7, -2.7, 100.5, 127);
    for (String source : List.of(input(values), model.constant(values))) {
      for (ElementType to : ElementType.values()) {
        if (to != ElementType.STRING) {
          model.output(model.node("Cast", Map.of("to", OnnxDataTypes.code(to)), source), to);
        }
      }
    }
    check(model, values);
  }

  @ParameterizedTest
  @CsvSource({"1, NONE", "1, LOGISTIC", "1, SOFTMAX", "2, LOGISTIC", "5, NONE", "5, SOFTMAX"})
  void onLinearModels(int scores, String transform) throws Exception {
    Tensor rows =
        Tensor.concat(List.of(TestTensors.random(random, 2, 40, 4), ODD_ROWS.slice(0, 6)));
    String x =
        model.node(ML + "Scaler", Map.of("offset", floats(4), "scale", floats(4)), input(rows));
    Map<String, Object> linear =
        Map.of(
            "coefficients",
            floats(4 * scores),
            "intercepts",
            floats(scores),
            "post_transform",
            transform);
    List<Integer> labels = List.of(7, -3, 12, 0, 5).subList(0, Math.max(2, scores));
    for (Map.Entry<String, ?> extra :
        List.of(
            Map.entry("classlabels_ints", labels),
            Map.entry("classlabels_strings", labels.stream().map(label -> "é" + label).toList()))) {
      Map<String, Object> attributes = new HashMap<>(linear);
      attributes.put(extra.getKey(), extra.getValue());
      List<String> results = model.node(ML + "LinearClassifier", 2, attributes, x);
      model.output(results.get(0), extra.getKey().endsWith("ints") ? INT64 : ElementType.STRING);
      model.output(results.get(1), FLOAT);
    }
    Map<String, Object> attributes = new HashMap<>(linear);
    attributes.put("targets", scores);
    check(model.output(model.node(ML + "LinearRegressor", attributes, x), FLOAT), rows);
  }

  @ParameterizedTest
  @ValueSource(strings = {"MAX", "L1", "L2"})
  void onNormalizers(String norm) throws Exception {
    Tensor rows = Tensor.concat(List.of(TestTensors.random(random, 2, 40, 4), ODD_ROWS));
    model.output(model.node(ML + "Normalizer", Map.of("norm", norm), input(rows)), FLOAT);
    check(model, rows);
  }

  @ParameterizedTest
  @CsvSource({
    "Gather, 3",
    "Gather, -4",
    "Gather, 4294967296",
    "ai.onnx.ml.ArrayFeatureExtractor, -1",
    "Div, 0"
  })
  void untilABadIndexOrDivisorSetsTheErrorFlag(String operator, long bad) throws Exception {
    String table = model.constant(TestTensors.longs(4, 5, 6));
    model.output(model.node(operator, table, model.input(INT64, Shape.of(3))), INT64);
    check(model, TestTensors.longs(1, 2, 1));
    List<Tensor> inputs = List.of(TestTensors.longs(1, bad, 1));
    LaunchPlan plan = PlanRunner.plan(OnnxModel.parse(model.bytes()), inputs);
    try (PlanRunner runner = new PlanRunner()) {
      assertThatThrownBy(() -> runner.run(plan, inputs, false)).hasMessageContaining("error flag");
    }
  }
}
