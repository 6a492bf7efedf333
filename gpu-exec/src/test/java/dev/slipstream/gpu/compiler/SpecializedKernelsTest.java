package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.tensor.Shape;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The common chains get kernels of their own, which give ONNX Runtime's answers. */
@Tag(TestGpu.BUNDLED)
class SpecializedKernelsTest extends KernelFixture {
  private static final Map<String, String> ACTIVATIONS =
      Map.of("Identity", "", "Relu", "relu_", "Gelu", "gelu_");

  private String floats(long... dimensions) {
    return input(TestTensors.random(random, 2, dimensions));
  }

  /** A layer's result is stored as fp16 where that is asked for. */
  private String rows(boolean half, int rows, int width) {
    return half
        ? model.node("MatMul", floats(2, rows, 8), weights(0.5, 8, width))
        : floats(2, rows, width);
  }

  private String plus(String a, String b) {
    return random.nextBoolean() ? model.node("Add", a, b) : model.node("Add", b, a);
  }

  static Stream<Arguments> kernels() {
    return IntStream.range(0, 48)
        .mapToObj(
            i ->
                Arguments.of(
                    i % 2 == 0 ? "add_" : "layer_norm_",
                    List.of("Identity", "Relu", "Gelu").get(i / 2 % 3),
                    i / 6 % 2 == 1,
                    i / 12 % 2 == 1,
                    i));
  }

  @ParameterizedTest
  @MethodSource("kernels")
  void eachKernelTakesAnyRows(
      String family, String activation, boolean halfIn, boolean halfOut, int seed)
      throws Exception {
    random = new Random(seed * 7919L);
    int rows = oneOf(1, 3, 5);
    int width = halfIn || halfOut ? oneOf(8, 136, 384, 1024) : oneOf(4, 36, 384, 1024);
    String x =
        plus(
            rows(halfIn, rows, width),
            random.nextBoolean() ? weights(1, width) : floats(rows, width));
    if (random.nextBoolean()) {
      x = plus(x, rows(halfIn, rows, width));
    }
    if (family.equals("layer_norm_")) {
      x =
          random.nextBoolean()
              ? model.node("LayerNormalization", x, weights(1, width))
              : model.node("LayerNormalization", x, weights(1, width), weights(1, width));
    }
    x = model.node(activation, x);
    model.output(
        halfOut ? model.node("MatMul", x, weights(1 / Math.sqrt(width), width, 8)) : x, FLOAT);
    GpuPrecision precision = halfIn || halfOut ? GpuPrecision.FP16 : GpuPrecision.FP32;
    assertThat(check(precision, tolerance(precision)))
        .contains(
            family
                + ACTIVATIONS.get(activation)
                + (halfIn ? "f16" : "f32")
                + (halfOut ? "_f16" : "_f32"))
        .doesNotContain("map_floats", "normalize_rows");
  }

  @ParameterizedTest
  @CsvSource({
    "2, softmax_1",
    "255, softmax_1",
    "36, softmax_4",
    "1024, softmax_4",
    "257, normalize_rows"
  })
  void softmax(int width, String kernel) throws Exception {
    model.output(model.node("Softmax", plus(floats(3, width), weights(30, width))), FLOAT);
    assertThat(check(GpuPrecision.FP32, 1e-6)).containsExactly(kernel);
  }

  @ParameterizedTest
  @CsvSource({"1, 5, 4", "3, 1, 132", "2, 41, 384"})
  void pooling(int batch, int tokens, int width) throws Exception {
    model.output(
        model.node("MatMul", floats(batch, 1, tokens), floats(batch, tokens, width)), FLOAT);
    assertThat(check(GpuPrecision.FP32, 1e-5)).containsExactly("pool_rows");
  }

  @Test
  void aScaledProductOfOneRowIsNoPooling() throws Exception {
    model.output(model.node("Gemm", Map.of("alpha", 0.5f), floats(1, 16), floats(16, 64)), FLOAT);
    assertThat(check(GpuPrecision.FP32, 1e-5)).containsExactly("product_by_tiles_32");
  }

  @Test
  void aTermThatIsLeftOutKeepsTheSignOfZero() throws Exception {
    String zeros = input(TestTensors.of(FLOAT, Shape.of(4), -0.0, 0, -0.0, 0));
    String sum = model.node("Add", zeros, input(TestTensors.of(FLOAT, Shape.of(4), -0.0, 0, 0, 1)));
    model.output(sum, FLOAT).output(model.node("Reciprocal", sum), FLOAT);
    assertThat(check(GpuPrecision.FP32, 0)).contains("add_f32_f32");
  }

  @Test
  void geluIsAsCloseAsFloatsAllow() throws Exception {
    double[] values =
        DoubleStream.concat(
                IntStream.range(-2000, 2000).mapToDouble(i -> i / 250.0),
                IntStream.range(0, 256).mapToDouble(i -> Math.scalb(i % 2 - 0.5, i / 2)))
            .toArray();
    model.output(
        model.node("Gelu", input(TestTensors.of(FLOAT, Shape.of(values.length), values))), FLOAT);
    assertThat(check(GpuPrecision.FP32, 2e-7)).containsExactly("add_gelu_f32_f32");
  }

  /** With a reciprocal in place of the division, the mean of some would be a little off. */
  @Test
  void aRowOfEqualNumbersIsNormalizedToZero() throws Exception {
    double[] values =
        IntStream.range(0, 20 * 328).mapToDouble(i -> 1 + Math.floorDiv(i, 328)).toArray();
    String x = input(TestTensors.of(FLOAT, Shape.of(20, 328), values));
    model.output(
        model.node("LayerNormalization", Map.of("epsilon", 1e-12f), x, weights(1, 328)), FLOAT);
    assertThat(check(GpuPrecision.FP32, 0)).containsExactly("layer_norm_f32_f32");
  }

  /** The rows of a slice lie apart, and may start within a vector. */
  @ParameterizedTest
  @CsvSource({"0, 16, layer_norm_f32_f32", "2, 16, normalize_rows", "0, 14, normalize_rows"})
  void onlyAlignedRowsAreLoadedWide(int start, int stride, String kernel) throws Exception {
    String slice =
        model.node(
            "Slice",
            floats(3, stride),
            model.constant(TestTensors.longs(start)),
            model.constant(TestTensors.longs(start + 8)),
            model.constant(TestTensors.longs(1)));
    model.output(model.node("LayerNormalization", plus(slice, floats(3, 8)), weights(1, 8)), FLOAT);
    assertThat(check(GpuPrecision.FP32, 1e-4)).containsExactly(kernel);
  }
}
