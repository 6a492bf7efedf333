package dev.slipstream.gpu.compiler;

import static dev.slipstream.model.tensor.ElementType.FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tasks start together, as a stage's do, and so open cuBLAS and capture while others capture. */
@Tag(TestGpu.BUNDLED)
@Tag(TestGpu.SMOKE)
class ConcurrentCaptureTest extends KernelFixture {
  private static final int THREADS = 8;
  private static final int WIDTH = 32;

  @ParameterizedTest
  @EnumSource(GpuPrecision.class)
  void severalThreadsCaptureWithCublasAtOnce(GpuPrecision precision) throws Exception {
    assumeTrue(CublasHandle.whyUnavailable().isEmpty(), "needs cuBLAS");
    String x = model.input(FLOAT, Shape.of(Shape.ANY, WIDTH));
    for (int layer = 0; layer < 3; layer++) {
      x = model.node("Relu", model.node("MatMul", x, weights(0.3, WIDTH, WIDTH)));
    }
    Path file = Files.write(folder.resolve("model.onnx"), model.output(x, FLOAT).bytes());
    Tensor rows = TestTensors.random(random, 1, 256 + THREADS, WIDTH);
    Tensor expected = RecordedAnswers.of(file, List.of(rows)).get(0);

    AtomicLong captures = new AtomicLong();
    EngineMetrics metrics =
        (stat, amount) -> captures.addAndGet(stat == EngineMetrics.Stat.CAPTURES ? amount : 0);
    EngineRegistry.Options options =
        new EngineRegistry.Options(
            GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), THREADS);
    EngineRegistry.ModelSource source =
        new EngineRegistry.ModelSource("layers", precision, () -> file);
    CyclicBarrier together = new CyclicBarrier(THREADS);
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    try (EngineRegistry engines = new EngineRegistry(options, MemoryBudget.unlimited(), () -> {})) {
      IntFunction<Callable<Void>> task =
          first ->
              () -> {
                try (InferenceEngine engine = engines.forModel(source, List.of())) {
                  for (int count : new int[] {256, 128, 64, 256, 128, 64}) {
                    InferenceEngine.Pending pending =
                        engine.submit(List.of(rows.slice(first, count)), metrics);
                    // Until all have submitted, each keeps a slot of its own.
                    together.await(1, TimeUnit.MINUTES);
                    TestTensors.assertClose(
                        pending.get(),
                        List.of(expected.slice(first, count)),
                        tolerance(precision),
                        model);
                    together.await(1, TimeUnit.MINUTES);
                  }
                }
                return null;
              };
      for (Future<Void> done :
          pool.invokeAll(IntStream.range(0, THREADS).mapToObj(task).toList())) {
        done.get();
      }
      if (TestGpu.isEmulated()) {
        assertThat(TestGpu.count("cublas handles")).isEqualTo(THREADS);
      }
    } finally {
      pool.shutdown();
    }
    assertThat(captures).hasValue(3 * THREADS);
  }
}
