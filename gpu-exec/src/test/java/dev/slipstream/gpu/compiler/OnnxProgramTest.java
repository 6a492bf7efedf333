package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.gpu.compiler.ir.DimensionMath;
import dev.slipstream.gpu.compiler.ir.StridedLayout;
import dev.slipstream.gpu.compiler.ir.StructWriter;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.KernelArgument;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What plans look like, and what is refused. */
class OnnxProgramTest {
  private static final String DOTS = "product_by_dots";
  private static final String ROWS = "layer_norm_gelu_f32_f32";

  /** 256-512-512-512-10, with layer norm and GELU as an exporter writes them at this opset. */
  static ModelWriter benchmarkNetwork(int opset) {
    Random random = new Random(opset);
    ModelWriter model = new ModelWriter(opset);
    Function<long[], String> weights =
        shape -> model.constant(TestTensors.random(random, 0.3, shape));
    Function<Double, String> number = value -> model.constant(TestTensors.scalar(value));
    String x = model.input(FLOAT, Shape.of(Shape.ANY, 256));
    long width = 256;
    for (long next : new long[] {512, 512, 512, 10}) {
      long[] row = {next};
      x = model.node("MatMul", x, weights.apply(new long[] {width, next}));
      x = model.node("Add", x, weights.apply(row));
      width = next;
      if (next == 10) {
        break;
      }
      if (opset >= 20) {
        x = model.node("LayerNormalization", x, weights.apply(row), weights.apply(row));
        x = model.node("Gelu", x);
        continue;
      }
      Map<String, ?> last = Map.of("axes", List.of(-1));
      x = model.node("Sub", x, model.node("ReduceMean", last, x));
      String variance = model.node("ReduceMean", last, model.node("Pow", x, number.apply(2.0)));
      x = model.node("Div", x, model.node("Sqrt", model.node("Add", variance, number.apply(1e-5))));
      x = model.node("Add", model.node("Mul", x, weights.apply(row)), weights.apply(row));
      String erf = model.node("Erf", model.node("Div", x, number.apply(Math.sqrt(2))));
      x = model.node("Mul", x, model.node("Add", erf, number.apply(1.0)));
      x = model.node("Mul", x, number.apply(0.5));
    }
    return model.output(x, FLOAT);
  }

  static List<String> kernels(LaunchPlan plan) {
    return plan.steps().stream().map(step -> ours(step).name()).toList();
  }

  private static LaunchStep.Kernel ours(LaunchStep step) {
    return step instanceof LaunchStep.MatrixProduct product
        ? product.ours()
        : (LaunchStep.Kernel) step;
  }

  private static GpuProgram compile(ModelWriter model) throws Exception {
    return OnnxProgram.of(OnnxModel.parse(model.bytes()));
  }

  private static Set<Tensor> weights(LaunchPlan plan) {
    return plan.steps().stream()
        .flatMap(step -> ours(step).arguments().stream())
        .filter(KernelArgument.Weights.class::isInstance)
        .map(argument -> ((KernelArgument.Weights) argument).tensor())
        .collect(Collectors.toSet());
  }

  @ParameterizedTest
  @ValueSource(ints = {11, 20})
  void theBenchmarksNetworkIsSevenLaunchesOverTwoBuffersAndOneSetOfWeights(int opset)
      throws Exception {
    GpuProgram program = compile(benchmarkNetwork(opset));
    LaunchPlan one = program.plan(List.of(Shape.of(1, 256)));
    assertThat(kernels(one)).containsExactly(DOTS, ROWS, DOTS, ROWS, DOTS, ROWS, DOTS);
    LaunchPlan many = program.plan(List.of(Shape.of(4096, 256)));
    String tiles = "product_by_tiles_128";
    assertThat(kernels(many)).containsExactly(tiles, ROWS, tiles, ROWS, tiles, ROWS, DOTS);
    assertThat(many.steps()).filteredOn(LaunchStep.MatrixProduct.class::isInstance).hasSize(3);
    assertThat(many.arenaBytes()).isLessThanOrEqualTo(4096L * (256 + 512 + 512) * Float.BYTES);
    assertThat(many.errorFlag()).isEmpty();
    assertThat(weights(many)).hasSize(14).isEqualTo(weights(one));
  }

  @Test
  void foldsConstantsAndShapesAndDropsWhatIsUnused() throws Exception {
    ModelWriter model = new ModelWriter(20);
    String x = model.input(FLOAT, Shape.of(Shape.ANY, 2, 3));
    model.node("Softmax", x);
    String rows = model.node("Shape", Map.of("end", 1), x);
    String shape =
        model.node("Concat", Map.of("axis", 0), rows, model.constant(TestTensors.longs(-1)));
    String table =
        model.node("Transpose", model.constant(TestTensors.random(new Random(1), 1, 6, 1)));
    String scaled = model.node("Mul", model.node("Reshape", x, shape), model.node("Exp", table));
    LaunchPlan plan =
        compile(model.output(model.node("Tanh", scaled), FLOAT)).plan(List.of(Shape.of(5, 2, 3)));
    assertThat(kernels(plan)).containsExactly("map_floats");
    assertThat(plan.outputs().get(0).shape()).isEqualTo(Shape.of(5, 6));
  }

  @Test
  void namesWhatItRefuses() throws Exception {
    ModelWriter unknown = new ModelWriter(20);
    unknown.node("com.example.Relu", unknown.node("Conv", unknown.input(FLOAT, Shape.of(1))));
    assertThatThrownBy(() -> compile(unknown))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("Conv, com.example.Relu");

    ModelWriter doubles = new ModelWriter(20);
    doubles.node("Relu", doubles.input(ElementType.DOUBLE, Shape.of(1)));
    assertThatThrownBy(() -> compile(doubles).plan(List.of(Shape.of(1))))
        .hasMessageContainingAll("Relu", "DOUBLE");

    ModelWriter split = new ModelWriter(20);
    split.node(
        "Split",
        2,
        Map.of(),
        split.input(FLOAT, Shape.of(3)),
        split.constant(TestTensors.longs(2, 2)));
    assertThatThrownBy(() -> compile(split).plan(List.of(Shape.of(3))))
        .hasMessageContaining("cannot split 3 into [2, 2]");

    assertThatThrownBy(() -> compile(benchmarkNetwork(6))).hasMessageContaining("opset is 6");
    GpuProgram program = compile(benchmarkNetwork(20));
    assertThatThrownBy(() -> program.plan(List.of(Shape.of(1, 255))))
        .hasMessageContainingAll("MatMul", "[1, 255] and [256, 512]");
    assertThatThrownBy(() -> program.plan(List.of(Shape.of(1L << 40, 256))))
        .hasMessageContaining("over 2147483647 elements");
    assertThatThrownBy(() -> program.plan(List.of(Shape.of(2_000_000, 256))))
        .hasMessageContaining("over 1000000000 elements");
    assertThatThrownBy(() -> program.image(70)).hasMessageContaining("capability 7.0");
  }

  @Test
  void theKernelsDivisionIsExact() {
    Random random = new Random(1);
    for (int round = 0; round < 20_000; round++) {
      int size = 2 + random.nextInt(DimensionMath.MAX_STORED_ELEMENTS >> random.nextInt(29));
      ByteBuffer axis = StructWriter.of(StridedLayout.dense(size)).bytes();
      long magic = Integer.toUnsignedLong(axis.getInt(12));
      long multiple = (long) Integer.MAX_VALUE / size * size;
      for (long position : new long[] {size - 1, size, multiple - 1, multiple}) {
        assertThat(position * magic >>> axis.getInt(16)).isEqualTo(position / size);
      }
    }
  }

  /** The emulated driver fails a kernel that leaves its memory. */
  @ParameterizedTest
  @ExtendWith(TestGpu.class)
  @ValueSource(strings = {"sklearn-mlp", "k-means", "logistic-regression", "transformer-traced"})
  void aDamagedModelIsRefusedOrRunsWithinItsMemory(String name) throws Exception {
    byte[] original = Files.readAllBytes(Path.of("src/test/resources/models", name, "model.onnx"));
    ModelPort port = OnnxModel.parse(original).signature().inputs().get(0);
    Shape shape = Shape.of(3, port.shape().get(1) > 0 ? port.shape().get(1) : 5);
    List<Tensor> inputs = List.of(Tensor.zeros(port.type(), shape));
    Random random = new Random(name.hashCode());
    Set<String> outcomes = new HashSet<>();
    try (PlanRunner runner = new PlanRunner()) {
      for (int round = 0; round < 200; round++) {
        byte[] bytes = original.clone();
        int at = random.nextInt(bytes.length);
        bytes[at] = (byte) (bytes[at] + random.nextInt(-3, 4));
        try {
          OnnxModel model = OnnxModel.parse(bytes);
          GpuProgram program = OnnxProgram.of(model);
          if (model.signature().inputs().equals(List.of(port))) {
            runner.run(program.plan(List.of(shape)), inputs, false);
            outcomes.add("ran");
          }
        } catch (IOException | UnsupportedModelException e) {
          outcomes.add("refused");
        } catch (IndexOutOfBoundsException e) {
          assertThat(e).hasMessageContaining("error flag");
        }
      }
    }
    assertThat(outcomes).containsExactlyInAnyOrder("ran", "refused");
  }
}
