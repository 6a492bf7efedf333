package dev.slipstream.gpu.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whole models on the GPU against ONNX Runtime's answers, which the bundle has as files. */
@Tag(TestGpu.BUNDLED)
@ExtendWith(TestGpu.class)
class RecordedAnswersTest {
  private static final double TOLERANCE = 1e-4;

  private final Random random = new Random(1);

  @TempDir Path folder;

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
        "transformer",
        "transformer-traced"
      })
  void anExportThroughTheExecutor(String name) throws IOException {
    checkReplays(Path.of("src/test/resources/models", name, "model.onnx"), 1, 7, 70);
  }

  @Test
  void theBenchmarksNetworkThroughTheExecutor() throws IOException {
    checkReplays(Files.write(folder.resolve("model.onnx"), new BenchmarkNetwork().onnx()), 1, 50);
  }

  /** Each size runs plainly, then as a replay with other rows. */
  private void checkReplays(Path file, int... sizes) throws IOException {
    ModelPort port = OnnxModel.load(file).signature().inputs().get(0);
    AtomicLong replays = new AtomicLong();
    EngineMetrics metrics =
        (stat, amount) -> replays.addAndGet(stat == EngineMetrics.Stat.REPLAYS ? amount : 0);
    EngineRegistry.Options options =
        new EngineRegistry.Options(GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), 1);
    try (EngineRegistry engines = new EngineRegistry(options, MemoryBudget.unlimited(), () -> {});
        InferenceEngine engine = engines.forModel("model", () -> file, List.of())) {
      for (int rows : sizes) {
        for (int run = 0; run < 2; run++) {
          List<Tensor> inputs = List.of(randomRows(port, rows));
          TestTensors.assertClose(
              engine.submit(inputs, metrics).get(),
              RecordedAnswers.of(file, inputs),
              TOLERANCE,
              "run " + run + " of " + rows + " rows");
        }
      }
    }
    assertThat(replays).hasValueGreaterThanOrEqualTo(sizes.length);
  }

  private Tensor randomRows(ModelPort port, int rows) {
    long[] dimensions =
        Arrays.stream(port.shape().withRows(rows).toArray())
            .map(size -> size == Shape.ANY ? 5 : size)
            .toArray();
    Shape shape = Shape.of(dimensions);
    return port.type() == ElementType.FLOAT
        ? TestTensors.random(random, 2, dimensions)
        : TestTensors.of(port.type(), shape, random.doubles(shape.elements(), 1, 40).toArray());
  }
}
