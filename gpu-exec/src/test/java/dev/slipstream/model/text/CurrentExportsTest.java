package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What transformers 5 gives by each of PyTorch's exporters, from text in to answers out. */
class CurrentExportsTest extends EncoderFixture {
  private static final List<String> WAYS = List.of("traced", "dynamo", "opset23", "fp16");

  /** The rotary positions of ModernBERT are an operator at opset 23, which has no rule. */
  static Stream<Arguments> tiny() {
    return eachWay(
            "bert-5", "mpnet-5", "xlm-roberta-5", "modernbert-5", "cross-encoder-5", "distilbert-5")
        .filter(each -> !List.of(each.get()).equals(List.of("modernbert-5", "opset23")));
  }

  static Stream<Arguments> real() {
    return eachWay(
        Encoders.MINILM,
        "all-mpnet-base-v2",
        "e5-small-v2",
        "xlm-roberta-base",
        Encoders.CROSS_ENCODER,
        "sst-2");
  }

  private static Stream<Arguments> eachWay(String... models) {
    return Stream.of(models).flatMap(model -> WAYS.stream().map(way -> Arguments.of(model, way)));
  }

  private void load(String saved, String way) throws IOException {
    TextTask task =
        switch (saved) {
          case "cross-encoder-5", Encoders.CROSS_ENCODER -> TextTask.RERANK;
          case "distilbert-5", "sst-2" -> TextTask.CLASSIFY;
          default -> TextTask.EMBED;
        };
    load(saved, Encoders.torchExports(saved), task, Map.of("file", "torch/" + way + ".onnx"));
    if (way.equals("fp16")) {
      allowed = 2 * FP16_ERROR;
    }
  }

  @ParameterizedTest
  @MethodSource({"tiny", "real"})
  void runsInBatchesOnTheCpu(String saved, String way) throws IOException {
    load(saved, way);
    check(GpuMode.OFF, GpuPrecision.FP32, List.of(all()));
    assertThat(counts.get(EngineMetrics.Stat.BATCHES)).isLessThan(all().size() - 2L);
  }

  @ParameterizedTest
  @MethodSource("tiny")
  @Tag(TestGpu.BUNDLED)
  @ExtendWith(TestGpu.class)
  void aTinyModelRunsFusedOnTheGpu(String saved, String way) throws Exception {
    load(saved, way);
    checkOnGpu(List.of(0, 1, 12), saved.equals("modernbert-5") ? 2 : 1);
  }

  @ParameterizedTest
  @MethodSource("real")
  @ExtendWith(TestGpu.class)
  void aRealModelRunsFusedOnTheGpu(String saved, String way) throws Exception {
    load(saved, way);
    TestGpu.setMemoryBytes(4L << 30);
    JsonNode config =
        Encoders.JSON.readTree(Encoders.folder(saved).resolve("config.json").toFile());
    int layers = config.path("num_hidden_layers").asInt(config.path("n_layers").asInt());
    checkOnGpu(List.of(0, 1), layers);
    for (GpuPrecision precision : GpuPrecision.values()) {
      List<String> kernels = kernels(precision, 64, 128);
      System.out.printf("%s, %s, %s: %d launches%n", saved, way, precision, kernels.size());
      assertThat(kernels)
          .hasSizeLessThanOrEqualTo(8 * layers + 40)
          .filteredOn(kernel -> kernel.startsWith("layer_norm_"))
          .hasSizeGreaterThanOrEqualTo(2 * layers);
    }
  }

  private void checkOnGpu(List<Integer> batch, int layers) throws Exception {
    for (GpuPrecision precision : GpuPrecision.values()) {
      check(GpuMode.REQUIRED, precision, List.of(batch));
      assertThat(kernels(precision, 16, 40))
          .filteredOn(kernel -> kernel.contains("attend"))
          .hasSize(layers);
    }
    assertThat(counts)
        .containsEntry(EngineMetrics.Stat.GPU_ROWS, 2L * batch.size())
        .containsEntry(EngineMetrics.Stat.BATCHES, 2L);
  }
}
