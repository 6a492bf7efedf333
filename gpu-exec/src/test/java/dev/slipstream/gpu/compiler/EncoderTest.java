package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Float16;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Attention and fp16, against ONNX Runtime's answers. */
@Tag(TestGpu.BUNDLED)
class EncoderTest extends KernelFixture {
  private String heads(String x, int width, int heads, int depth) {
    String layer =
        model.node("MatMul", x, weights(2 / Math.sqrt(width), width, (long) heads * depth));
    layer =
        random.nextInt(4) == 0
            ? layer
            : model.node("Add", weights(0.5, (long) heads * depth), layer);
    return transpose(
        model.node("Reshape", layer, model.constant(TestTensors.longs(0, 0, heads, depth))),
        0,
        2,
        1,
        3);
  }

  static IntStream seeds() {
    return IntStream.range(0, 40);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void anyAttentionIsOneLaunch(int seed) throws Exception {
    random = new Random(seed * 7919L);
    int batch = oneOf(1, 2);
    int heads = oneOf(1, 2, 3);
    int depth = oneOf(1, 8, 26, 32, 40, 64, 65, 128);
    int width = oneOf(8, 11, 24);
    int queries = oneOf(1, 5, 17, 33, 70, 130);
    int keys = random.nextBoolean() ? queries : oneOf(1, 9, 32, 65);
    String x = input(TestTensors.random(random, 1, batch, queries, width));
    String y = keys == queries ? x : input(TestTensors.random(random, 1, batch, keys, width));
    String q = heads(x, width, heads, depth);
    String k = transpose(heads(y, width, heads, depth), 0, 1, 3, 2);
    String scores =
        random.nextBoolean()
            ? model.node("Div", model.node("MatMul", q, k), number(Math.sqrt(depth)))
            : model.node(
                "MatMul", model.node("Mul", q, number(0.5)), model.node("Mul", number(0.8), k));
    for (int masks = random.nextInt(3); masks > 0; masks--) {
      scores =
          model.node(
              "Add",
              scores,
              input(
                  TestTensors.random(
                      random, 3, oneOf(1, batch), oneOf(1, heads), oneOf(1, queries), keys)));
    }
    String mixed =
        model.node("MatMul", model.node("Softmax", scores), heads(y, width, heads, depth));
    model.output(
        model.node("Tanh", random.nextBoolean() ? transpose(mixed, 0, 2, 1, 3) : mixed), FLOAT);

    GpuPrecision precision = GpuPrecision.values()[seed % 2];
    assertThat(check(precision, tolerance(precision)))
        .containsOnlyOnce(
            (precision == GpuPrecision.FP16 ? "half_" : "")
                + (depth > 64 ? "attend_128" : depth > 32 ? "attend_64" : "attend_32"))
        .doesNotContain("copy_elements", "normalize_rows");
  }

  @ParameterizedTest
  @EnumSource(GpuPrecision.class)
  void masksMayHideTheFirstTileOrEveryKey(GpuPrecision precision) throws Exception {
    double[] mask = new double[4 * 40];
    Arrays.fill(mask, 0, 35, Double.NEGATIVE_INFINITY);
    Arrays.fill(mask, 40, 75, -Float.MAX_VALUE);
    Arrays.fill(mask, 80, 120, -Float.MAX_VALUE);
    Arrays.fill(mask, 120, 160, Double.NEGATIVE_INFINITY);
    String x = input(TestTensors.random(random, 1, 4, 40, 8));
    String scores = model.node("MatMul", x, transpose(x, 0, 2, 1));
    scores = model.node("Add", input(TestTensors.of(FLOAT, Shape.of(4, 1, 40), mask)), scores);
    model.output(model.node("MatMul", model.node("Softmax", scores), x), FLOAT);
    assertThat(check(precision, tolerance(precision)))
        .singleElement()
        .asString()
        .endsWith("attend_32");
  }

  /** A NaN among the scores is replaced with the rest, and one among the values is not. */
  @ParameterizedTest
  @CsvSource({"FP32, Where", "FP16, Where", "FP32, Attention", "FP16, Attention"})
  void aSoftmaxWithNoAnswerGivesZeros(GpuPrecision precision, String by) throws Exception {
    model = new ModelWriter(23);
    double[] mask = new double[4 * 40];
    Arrays.fill(mask, 0, 40, Double.NEGATIVE_INFINITY);
    Arrays.fill(mask, 120, 160, -Float.MAX_VALUE);
    mask[40 + 3] = Double.NaN;
    mask[80 + 3] = by.equals("Where") ? Double.POSITIVE_INFINITY : 0;
    String x = input(TestTensors.random(random, 1, 4, 1, 40, 8));
    Tensor values = TestTensors.random(random, 1, 4, 1, 40, 8);
    values.bytes().putFloat((40 + 7) * 8 * Float.BYTES, Float.NaN);
    String v = model.node("Add", input(values), weights(1, 8));
    String hidden =
        model.node(
            "Expand",
            input(TestTensors.of(FLOAT, Shape.of(4, 1, 1, 40), mask)),
            model.constant(TestTensors.longs(40, 40)));
    if (by.equals("Attention")) {
      model.output(model.node("Attention", x, x, v, hidden), FLOAT);
    } else {
      String scores = model.node("MatMul", x, transpose(x, 0, 1, 3, 2));
      String weights = model.node("Softmax", model.node("Add", scores, hidden));
      weights = model.node("Where", model.node("IsNaN", weights), number(0), weights);
      model.output(model.node("MatMul", weights, v), FLOAT);
    }
    assertThat(check(precision, tolerance(precision))).last().asString().endsWith("attend_32");
  }

  @Test
  void aCastToFp16RoundsAndLeavesAMaskFinite() throws Exception {
    String x =
        input(TestTensors.of(FLOAT, Shape.of(2, 2), 0.1, 3, -Float.MAX_VALUE, -Float.MAX_VALUE));
    String weights = model.node("Softmax", model.node("Cast", Map.of("to", 10), x));
    model.output(model.node("Cast", Map.of("to", 1), weights), FLOAT);
    String whole =
        model.node("Cast", Map.of("to", 10), input(TestTensors.of(FLOAT, Shape.of(2), 2049, 7)));
    model.output(model.node("Cast", Map.of("to", 7), whole), ElementType.INT64);
    assertThat(check(GpuPrecision.FP32, 1e-3)).contains("map_typed");
  }

  @ParameterizedTest
  @EnumSource(GpuPrecision.class)
  void sixteenDeepHeadsOf8192TokensStoreNoScores(GpuPrecision precision) throws Exception {
    String x = model.input(FLOAT, Shape.of(1, Shape.ANY, 8));
    String y = model.input(FLOAT, Shape.of(1, 8192, 8));
    String k = transpose(heads(y, 8, 16, 128), 0, 1, 3, 2);
    String weights = model.node("Softmax", model.node("MatMul", heads(x, 8, 16, 128), k));
    model.output(model.node("MatMul", weights, heads(y, 8, 16, 128)), FLOAT);
    LaunchPlan plan =
        OnnxProgram.of(OnnxModel.parse(model.bytes()), precision)
            .plan(List.of(Shape.of(1, 8192, 8), Shape.of(1, 8192, 8)));
    assertThat(OnnxProgramTest.kernels(plan)).last().asString().endsWith("attend_128");
    assertThat(plan.arenaBytes()).isLessThan(5L * 8192 * 16 * 128 * Float.BYTES);
  }

  @ParameterizedTest
  @EnumSource(GpuPrecision.class)
  void aQueryMayAttendTo8192Keys(GpuPrecision precision) throws Exception {
    model = new ModelWriter(23);
    String keys = input(TestTensors.random(random, 1, 1, 1, 8192, 128));
    model.output(
        model.node("Attention", input(TestTensors.random(random, 8, 1, 1, 2, 128)), keys, keys),
        FLOAT);
    assertThat(check(precision, tolerance(precision)))
        .singleElement()
        .asString()
        .endsWith("attend_128");
  }

  @Test
  void whatOnlyLooksLikeAttentionOrGeluIsLeftAlone() throws Exception {
    String x = input(TestTensors.random(random, 1, 2, 6, 6));
    String deep = input(TestTensors.random(random, 0.3, 2, 6, 129));
    String scores = model.node("MatMul", x, x);
    for (String weights :
        List.of(
            model.node("Softmax", model.node("Mul", model.node("Add", scores, x), number(3))),
            model.node("Softmax", model.node("Div", number(0.01), scores)),
            model.node("Softmax", Map.of("axis", 1), scores),
            model.node("LogSoftmax", scores))) {
      model.output(model.node("MatMul", weights, x), FLOAT);
    }
    model.output(
        model.node(
            "MatMul",
            model.node("Softmax", model.node("MatMul", deep, transpose(deep, 0, 2, 1))),
            deep),
        FLOAT);
    String gate =
        model.node("Add", model.node("Erf", model.node("Div", x, number(Math.sqrt(2)))), number(1));
    model.output(model.node("Mul", model.node("Mul", scores, gate), number(0.5)), FLOAT);
    model.output(model.node("Mul", model.node("Mul", x, gate), number(0.25)), FLOAT);
    assertThat(check(GpuPrecision.FP32, 1e-4)).noneMatch(kernel -> kernel.contains("attend"));
  }

  /** Small integers are exact in fp16, so any fault of an index shows. */
  @ParameterizedTest
  @CsvSource({"1, 8, 8, 64", "70, 72, 40, 64", "8200, 136, 8, 128"})
  void halfProductsOfEverySizeOfTile(int m, int n, int k, int side) throws Exception {
    IntFunction<double[]> small = count -> random.ints(count, -2, 3).asDoubleStream().toArray();
    String x = input(TestTensors.of(FLOAT, Shape.of(m, k), small.apply(m * k)));
    String inner =
        model.node(
            "MatMul", x, model.constant(TestTensors.of(FLOAT, Shape.of(k, n), small.apply(k * n))));
    model.output(
        model.node(
            "Gemm",
            Map.of("alpha", 0.5f),
            inner,
            model.constant(TestTensors.of(FLOAT, Shape.of(n, 8), small.apply(n * 8)))),
        FLOAT);
    assertThat(check(GpuPrecision.FP16, 0))
        .containsExactly("add_f32_f16", "half_product_" + side, "half_product_64");
  }

  @Test
  void whatCannotBeStoredAsHalvesStaysFloats() throws Exception {
    String wide =
        model.node("MatMul", input(TestTensors.random(random, 1, 3, 8)), weights(0.5, 8, 1032));
    String narrow =
        model.node(
            "MatMul",
            model.node("LayerNormalization", wide, weights(1, 1032)),
            weights(0.05, 1032, 16));
    model.output(model.node("ReduceMax", narrow), FLOAT);
    model.output(model.node("MatMul", narrow, weights(0.5, 16, 3)), FLOAT);
    assertThat(check(GpuPrecision.FP16, 5e-3)).contains("half_product_64", "product_by_dots");
  }

  @Test
  void weightsRoundToTheNearestHalfOrAreRefused() {
    DoubleUnaryOperator valueOf =
        bits ->
            bits < 1024 ? bits * 0x1p-24 : Math.scalb(1024 + bits % 1024, (int) bits / 1024 - 25);
    for (int bits = 0; bits < 0x7bff; bits++) {
      float between = (float) (valueOf.applyAsDouble(bits) + valueOf.applyAsDouble(bits + 1)) / 2;
      assertThat(
              List.of(
                  Float16.narrow(Math.nextDown(between)),
                  Float16.narrow(between),
                  Float16.narrow(-Math.nextUp(between))))
          .isEqualTo(List.of(bits, bits + bits % 2, 0x8000 + bits + 1));
      assertThat(Float16.widen(0x8000 + bits)).isEqualTo((float) -valueOf.applyAsDouble(bits));
    }
    model.output(
        model.node("MatMul", input(TestTensors.random(random, 1, 1, 8)), weights(1e6, 8, 8)),
        FLOAT);
    assertThatThrownBy(() -> check(GpuPrecision.FP16, 0))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("does not fit fp16");
  }

  @Tag(TestGpu.SMOKE)
  @ParameterizedTest
  @EnumSource(GpuPrecision.class)
  void theBenchmarksEncoderIsCapturedAndReplayed(GpuPrecision precision) throws IOException {
    BenchmarkEncoder encoder = new BenchmarkEncoder();
    Path file = encoder.writeTo(folder.resolve("encoder.onnx"));
    AtomicLong replays = new AtomicLong();
    EngineMetrics metrics =
        (stat, amount) -> replays.addAndGet(stat == EngineMetrics.Stat.REPLAYS ? amount : 0);
    EngineRegistry.Options options =
        new EngineRegistry.Options(GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), 1);
    try (EngineRegistry engines = new EngineRegistry(options, MemoryBudget.unlimited(), () -> {});
        InferenceEngine engine =
            engines.forModel(
                new EngineRegistry.ModelSource("encoder", precision, () -> file), List.of())) {
      // Both are recorded, since the bundle cannot ask ONNX Runtime.
      for (int run = 0; run < 2; run++) {
        for (List<Tensor> texts : List.of(encoder.randomTexts(2, 5), encoder.randomTexts(8, 40))) {
          boolean large = texts.get(0).rows() > 2;
          if (large
              && TestGpu.isEmulated()
              && System.getProperty(RecordedAnswers.FOLDER_PROPERTY) == null) {
            continue;
          }
          List<Tensor> expected = RecordedAnswers.of(file, texts);
          if (!large || !TestGpu.isEmulated()) {
            TestTensors.assertClose(
                engine.submit(texts, metrics).get(), expected, tolerance(precision) / 10, texts);
          }
        }
      }
    }
    assertThat(replays).hasValue(TestGpu.isEmulated() ? 1 : 2);
  }
}
