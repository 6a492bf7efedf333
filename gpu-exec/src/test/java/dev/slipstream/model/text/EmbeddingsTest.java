package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Real exports give the embeddings of sentence-transformers, on the CPU and on our kernels. */
class EmbeddingsTest {
  private static final double FP32_ERROR = 1e-4;
  private static final double FP16_ERROR = 0.01;

  private final Map<EngineMetrics.Stat, Long> counts = new EnumMap<>(EngineMetrics.Stat.class);
  @TempDir Path scratch;
  private String name;
  private EncoderConfig encoder;
  private byte[] tokenizer;
  private Path file;

  private void load(String saved) throws IOException {
    name = saved;
    Path path = Encoders.folder(name);
    EncoderFolder folder = Encoders.open(path);
    Path original = path.resolve(folder.modelFile());
    byte[] bytes = Files.readAllBytes(original);
    OnnxModel model = OnnxModel.parse(bytes);
    for (String side : model.sideFiles()) {
      Files.copy(original.resolveSibling(side), scratch.resolve(side));
    }
    encoder = folder.encoder(model.signature(), Optional.empty());
    tokenizer = folder.tokenizer();
    file = scratch.resolve("model.onnx");
    PoolingAppender.write(bytes, encoder, file);
  }

  /** Each batch is a list of the numbers of texts. */
  private void check(GpuMode mode, GpuPrecision precision, List<List<Integer>> batches)
      throws IOException {
    List<String> texts = Encoders.texts();
    float[][] expected = Encoders.expected(name);
    EngineRegistry.Options options =
        new EngineRegistry.Options(mode, OptionalLong.empty(), 1, true, List.of(), 2);
    double worst = 0;
    try (EngineRegistry engines = new EngineRegistry(options, MemoryBudget.unlimited(), () -> {});
        InferenceEngine engine =
            engines.forText(
                new EngineRegistry.ModelSource(name, precision, () -> file),
                encoder,
                () -> tokenizer,
                List.of())) {
      for (List<Integer> batch : batches) {
        Tensor column =
            Tensor.ofStrings(Shape.of(batch.size()), batch.stream().map(texts::get).toList());
        Tensor embeddings =
            engine
                .submit(List.of(column), (stat, amount) -> counts.merge(stat, amount, Long::sum))
                .get()
                .get(0);
        assertThat(embeddings.rows()).isEqualTo(batch.size());
        for (int row = 0; row < batch.size(); row++) {
          float[] embedding = new float[(int) embeddings.shape().get(1)];
          embeddings.slice(row, 1).bytes().asFloatBuffer().get(embedding);
          double error = Encoders.error(embedding, expected[batch.get(row)]);
          assertThat(error)
              .as("text %d in %s", batch.get(row), precision)
              .isLessThan(precision == GpuPrecision.FP32 ? FP32_ERROR : FP16_ERROR);
          worst = Math.max(worst, error);
        }
      }
    }
    System.out.printf("%s, GPU %s, %s: the largest error is %.1g%n", name, mode, precision, worst);
  }

  private static List<Integer> all() throws IOException {
    return IntStream.range(0, Encoders.texts().size()).boxed().toList();
  }

  private List<String> kernels(GpuPrecision precision, int rows, int length) throws Exception {
    return OnnxProgram.of(OnnxModel.load(file), precision)
        .plan(Collections.nCopies(encoder.inputs().size(), Shape.of(rows, length)))
        .steps()
        .stream()
        .map(
            step ->
                (step instanceof LaunchStep.MatrixProduct product
                        ? product.ours()
                        : (LaunchStep.Kernel) step)
                    .name())
        .toList();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        Encoders.MINILM,
        "bert",
        "bert-dynamo",
        "roberta",
        "xlm-roberta",
        "distilbert",
        "mpnet"
      })
  void onTheCpuInBatches(String saved) throws IOException {
    load(saved);
    check(GpuMode.OFF, GpuPrecision.FP32, List.of(all()));
    assertThat(counts.get(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(all().size());
    assertThat(counts.get(EngineMetrics.Stat.BATCHES)).isBetween(2L, all().size() - 3L);
  }

  @ParameterizedTest
  @ExtendWith(TestGpu.class)
  @ValueSource(strings = {"bert", "bert-dynamo", "roberta", "xlm-roberta", "distilbert", "mpnet"})
  void eachFamilyRunsWhollyOnTheGpuWithFusedAttention(String saved) throws Exception {
    load(saved);
    for (GpuPrecision precision : GpuPrecision.values()) {
      check(GpuMode.REQUIRED, precision, List.of(all(), List.of(0, 1, 2)));
      assertThat(kernels(precision, 16, 40))
          .filteredOn(kernel -> kernel.contains("attend"))
          .hasSize(2);
    }
    assertThat(counts.get(EngineMetrics.Stat.BATCHES)).isEqualTo(4);
  }

  @ParameterizedTest
  @ExtendWith(TestGpu.class)
  @EnumSource(GpuPrecision.class)
  void miniLmOnOurKernelsAlone(GpuPrecision precision) throws IOException {
    TestGpu.setCublas(false);
    load(Encoders.MINILM);
    check(GpuMode.REQUIRED, precision, List.of(List.of(0, 2), List.of(1, 4)));
    assertThat(counts)
        .containsEntry(EngineMetrics.Stat.GPU_ROWS, 4L)
        .containsEntry(EngineMetrics.Stat.REPLAYS, 1L);
  }

  @Test
  void miniLmsNodesBecomeAtMostSeventyLaunches() throws Exception {
    load(Encoders.MINILM);
    assertThat(OnnxModel.load(Encoders.folder(name).resolve("onnx/model.onnx")).nodeCount())
        .isEqualTo(637);
    for (GpuPrecision precision : GpuPrecision.values()) {
      for (int[] bucket : new int[][] {{1, 16}, {32, 32}, {64, 128}}) {
        List<String> kernels = kernels(precision, bucket[0], bucket[1]);
        System.out.printf(
            "%s, %s: %d launches%n", precision, Arrays.toString(bucket), kernels.size());
        assertThat(kernels)
            .hasSizeLessThanOrEqualTo(70)
            .doesNotContain("copy_elements", "reduce_floats");
        assertThat(kernels)
            .filteredOn(kernel -> kernel.startsWith("half_"))
            .hasSize(precision == GpuPrecision.FP16 ? 6 * 5 : 0);
      }
    }
  }

  @Test
  void neighboursAndPaddingChangeNoRow() throws IOException {
    load("roberta");
    Random random = new Random(1);
    int texts = all().size();
    check(
        GpuMode.OFF,
        GpuPrecision.FP32,
        IntStream.of(1, 2, 3, 17, 130, 700)
            .mapToObj(rows -> random.ints(rows, 0, texts).boxed().toList())
            .toList());
  }

  @Test
  void bucketsAreFullButForTheLastAndHaveFewShapes() throws IOException {
    load(Encoders.MINILM);
    List<Shape> shapes = new ArrayList<>();
    InferenceEngine recorder =
        new InferenceEngine() {
          @Override
          public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
            shapes.add(inputs.get(0).shape());
            return () -> List.of(inputs.get(0).slice(0, 1));
          }

          @Override
          public void close() {}
        };
    List<String> texts = new Random(1).ints(2000, 0, 300).mapToObj("cat "::repeat).toList();
    try (Tokenizer opened = Tokenizer.open(tokenizer, encoder);
        InferenceEngine engine = new TextEmbeddingEngine(opened, encoder, recorder)) {
      engine
          .submit(List.of(Tensor.ofStrings(Shape.of(texts.size()), texts)), EngineMetrics.NONE)
          .close();
    }
    assertThat(shapes.stream().mapToLong(shape -> shape.get(0)).sum()).isEqualTo(2000);
    assertThat(Set.copyOf(shapes.subList(0, shapes.size() - 1)))
        .isSubsetOf(
            Shape.of(32, 256),
            Shape.of(32, 192),
            Shape.of(64, 128),
            Shape.of(64, 96),
            Shape.of(128, 64),
            Shape.of(128, 48),
            Shape.of(256, 32));
    long tokens = texts.stream().mapToLong(text -> Math.min(256, text.length() / 4 + 2)).sum();
    assertThat(shapes.stream().mapToLong(Shape::elements).sum()).isBetween(tokens, tokens * 5 / 4);
  }
}
