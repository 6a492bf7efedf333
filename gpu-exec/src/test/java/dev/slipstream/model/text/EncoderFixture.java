package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.plan.LaunchStep;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.ports.AdaptedModel;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;

/** Loads an encoder as a call does, and holds its answers to PyTorch's. */
abstract class EncoderFixture {
  private static final double FP32_ERROR = 1e-4;
  static final double FP16_ERROR = 0.01;

  final Map<EngineMetrics.Stat, Long> counts = new EnumMap<>(EngineMetrics.Stat.class);
  @TempDir Path scratch;
  String name;
  EncoderConfig encoder;
  byte[] tokenizer;
  List<List<String>> rows;
  Path file;
  double allowed = FP32_ERROR;

  void load(String saved) throws IOException {
    load(saved, Encoders.folder(saved), TextTask.EMBED, Map.of());
  }

  /** The answers are those of the model {@code saved}. */
  void load(String saved, Path path, TextTask task, Map<String, String> options)
      throws IOException {
    name = saved;
    List<String> texts = Encoders.texts();
    rows = new ArrayList<>();
    for (String text : texts) {
      if (task != TextTask.RERANK) {
        rows.add(List.of(text));
      } else if (saved.equals(Encoders.CROSS_ENCODER)) {
        Stream.concat(texts.stream().limit(3), Stream.of(text))
            .forEach(query -> rows.add(List.of(query, text)));
      } else {
        texts.forEach(query -> rows.add(List.of(query, text)));
      }
    }
    EncoderFolder folder = Encoders.open(path, task, options);
    Path original = path.resolve(folder.modelFile());
    AdaptedModel adapted = AdaptedModel.of(Files.readAllBytes(original));
    OnnxModel model = adapted.parsed();
    for (String side : model.sideFiles()) {
      Files.copy(original.resolveSibling(side), scratch.resolve(side));
    }
    EncoderFolder.Encoder read = folder.read(model);
    encoder = read.config();
    tokenizer = read.files().get(EncoderFolder.TOKENIZER);
    file = scratch.resolve("model.onnx");
    try (OutputStream out = Files.newOutputStream(file)) {
      encoder.writeModel(adapted.bytes(), read.files()::get, out);
    }
  }

  /** Each batch is a list of the numbers of rows. */
  void check(GpuMode mode, GpuPrecision precision, List<List<Integer>> batches) throws IOException {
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
        List<Tensor> columns =
            IntStream.range(0, rows.get(0).size())
                .mapToObj(
                    at ->
                        Tensor.ofStrings(
                            Shape.of(batch.size()),
                            batch.stream().map(row -> rows.get(row).get(at)).toList()))
                .toList();
        List<Tensor> outputs =
            engine.submit(columns, (stat, amount) -> counts.merge(stat, amount, Long::sum)).get();
        Tensor embeddings = outputs.get(outputs.size() - 1);
        assertThat(embeddings.rows()).isEqualTo(batch.size());
        for (int row = 0; row < batch.size(); row++) {
          float[] embedding = new float[(int) embeddings.shape().row().elements()];
          embeddings.slice(row, 1).bytes().asFloatBuffer().get(embedding);
          double error = Encoders.error(embedding, expected[batch.get(row)]);
          assertThat(error)
              .as("text %d in %s", batch.get(row), precision)
              .isLessThan(precision == GpuPrecision.FP32 ? allowed : Math.max(allowed, FP16_ERROR));
          worst = Math.max(worst, error);
        }
      }
    }
    System.out.printf("%s, GPU %s, %s: the largest error is %.1g%n", name, mode, precision, worst);
  }

  List<Integer> all() {
    return IntStream.range(0, rows.size()).boxed().toList();
  }

  List<String> kernels(GpuPrecision precision, int rows, int length) throws Exception {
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
}
