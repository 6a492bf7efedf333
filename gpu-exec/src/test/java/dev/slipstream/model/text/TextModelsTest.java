package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxGraph;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.onnx.OnnxNode;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Real exports give the answers of their libraries, on the CPU and on our kernels. */
class TextModelsTest extends EncoderFixture {
  private final List<Tensor> buckets = new ArrayList<>();

  @ParameterizedTest
  @ValueSource(
      strings = {
        Encoders.MINILM,
        "bert",
        "bert-dynamo",
        "roberta",
        "xlm-roberta",
        "distilbert",
        "mpnet",
        "poolings-and-dense",
        "prompt-left-out",
        "dense-in-graph",
        "dense-after-graph",
        "all-mpnet-base-v2",
        "paraphrase-multilingual-MiniLM-L12-v2",
        "e5-small-v2"
      })
  void onTheCpuInBatches(String saved) throws IOException {
    load(saved);
    check(GpuMode.OFF, GpuPrecision.FP32, List.of(all()));
    assertThat(counts.get(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(all().size());
    assertThat(counts.get(EngineMetrics.Stat.BATCHES)).isBetween(2L, all().size() - 3L);
  }

  @ParameterizedTest
  @CsvSource({
    "cross-encoder, RERANK",
    "classifier, CLASSIFY",
    "multi-label, CLASSIFY",
    Encoders.CROSS_ENCODER + ", RERANK",
    "sst-2, CLASSIFY"
  })
  void scoresOnTheCpuInBatches(String saved, TextTask task) throws IOException {
    load(saved, Encoders.folder(saved), task, Map.of());
    check(GpuMode.OFF, GpuPrecision.FP32, List.of(all()));
    assertThat(counts.get(EngineMetrics.Stat.BATCHES)).isLessThan(all().size() - 2L);
  }

  @ParameterizedTest
  @CsvSource({"onnx/model.onnx, 1e-4", "model_quantized.onnx, 0.3"})
  void xenovasFolderNeedsOnlyItsPooling(String variant, double error) throws IOException {
    allowed = error;
    load(
        Encoders.MINILM,
        Encoders.folder("Xenova"),
        TextTask.EMBED,
        Map.of("pooling", "mean", "max_length", "256", "file", variant));
    check(GpuMode.OFF, GpuPrecision.FP32, List.of(all()));
  }

  @ParameterizedTest
  @ExtendWith(TestGpu.class)
  @CsvSource({
    "poolings-and-dense, EMBED",
    "prompt-left-out, EMBED",
    "dense-after-graph, EMBED",
    "cross-encoder, RERANK",
    "classifier, CLASSIFY"
  })
  void eachHeadRunsOnTheGpu(String saved, TextTask task) throws IOException {
    load(saved, Encoders.folder(saved), task, Map.of());
    check(GpuMode.REQUIRED, GpuPrecision.FP32, List.of(List.of(0, 1, 12)));
    assertThat(counts)
        .containsEntry(EngineMetrics.Stat.GPU_ROWS, 3L)
        .containsEntry(EngineMetrics.Stat.BATCHES, 1L);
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
    assertThat(OnnxModel.load(file).graph().nodes())
        .as("ONNX Runtime is slow at it")
        .noneMatch(node -> node.operator().equals("LayerNormalization"));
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

  @ParameterizedTest
  @CsvSource({
    "bert, EMBED, 3",
    "cross-encoder, RERANK, 3",
    "classifier, CLASSIFY, 3",
    Encoders.CROSS_ENCODER + ", RERANK, 3",
    "roberta, EMBED, 0"
  })
  void theLastLayersProductsTakeOnlyTheTokensThatAreRead(String saved, TextTask task, int products)
      throws IOException {
    load(saved, Encoders.folder(saved), task, Map.of());
    OnnxGraph graph = OnnxModel.load(file).graph();
    Set<String> cut = new HashSet<>();
    for (OnnxNode node : graph.nodes()) {
      boolean cuts =
          node.operator().equals("Gather") && node.outputs().get(0).startsWith("slipstream");
      if (cuts || node.inputs().stream().anyMatch(cut::contains)) {
        cut.addAll(node.outputs());
      }
    }
    assertThat(graph.nodes())
        .filteredOn(node -> node.operator().equals("MatMul") && cut.containsAll(node.outputs()))
        .hasSize(products);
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
    List<String> texts = new Random(1).ints(2000, 0, 300).mapToObj("cat "::repeat).toList();
    List<Shape> shapes = bucketsOfIds(texts).stream().map(Tensor::shape).toList();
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

  /** The shortest text is tokenized last, and has too few tokens for its size. */
  @Test
  void fullBucketsGoToTheModelBeforeTheRestIsTokenized() throws IOException {
    load("bert");
    List<String> texts = new ArrayList<>(Collections.nCopies(128, "a cat ".repeat(200_000)));
    texts.add("a" + " ".repeat(Tokenizer.MAX_CHARS) + "b");
    assertThatThrownBy(() -> bucketsOfIds(texts)).hasMessageContaining("cut it with left()");
    assertThat(buckets).extracting(Tensor::shape).containsExactly(Shape.of(128, 40));
  }

  /** A decoder finds a row's last token by it. */
  @Test
  void paddingHasTheModelsOwnId() throws IOException {
    load("roberta");
    long[] ids = new long[4];
    bucketsOfIds(List.of("")).get(0).bytes().asLongBuffer().get(ids);
    assertThat(ids).containsExactly(0, 2, 1, 1);
  }

  private List<Tensor> bucketsOfIds(List<String> texts) throws IOException {
    InferenceEngine recorder =
        new InferenceEngine() {
          @Override
          public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
            buckets.add(inputs.get(0));
            return () -> List.of(inputs.get(0).slice(0, 1));
          }

          @Override
          public void close() {}
        };
    try (Tokenizer opened = Tokenizer.open(tokenizer, encoder.tokens());
        InferenceEngine engine = new TextEngine(opened, encoder, recorder, 2)) {
      engine
          .submit(List.of(Tensor.ofStrings(Shape.of(texts.size()), texts)), EngineMetrics.NONE)
          .close();
    }
    return buckets;
  }
}
