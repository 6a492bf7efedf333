package dev.slipstream.gpu.runtime;

import static dev.slipstream.model.engine.EngineMetrics.Stat.CAPTURES;
import static dev.slipstream.model.engine.EngineMetrics.Stat.CPU_ROWS;
import static dev.slipstream.model.engine.EngineMetrics.Stat.GPU_ROWS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.cpu.CpuEngine;
import dev.slipstream.model.engine.BatchInvariantEngine;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Real models, on the GPU and on each way from there to the CPU or to an error. */
@ExtendWith(TestGpu.class)
class FallbackTest {
  private static final String MLP = "torch-mlp";
  private static final int ROWS = 11;
  private static final AtomicLong SEEDS = new AtomicLong();
  private static final int ILLEGAL_ADDRESS = 700;
  private static final int UNKNOWN_ERROR = 999;

  /** Each way to the CPU. */
  enum Trouble {
    NO_DEVICE(CpuReason.NO_GPU, "cuInit", () -> TestGpu.setDeviceCount(0)),
    OLD_DRIVER(CpuReason.NO_GPU, "driver 550", () -> TestGpu.setDriverVersion(11080)),
    NEWER_PTX(CpuReason.GPU_FAILURE, "too old", () -> TestGpu.failNext("cuModuleLoadDataEx", 222)),
    NO_MEMORY(
        CpuReason.OUT_OF_GPU_MEMORY, "cuMemAlloc", () -> TestGpu.fail("cuMemAlloc", 2, 0, 99)),
    CAPTURE(
        CpuReason.GPU_FAILURE,
        "a capture",
        () -> TestGpu.failNext("cuStreamBeginCapture", UNKNOWN_ERROR)),
    READING(
        CpuReason.GPU_FAILURE,
        "time two",
        () -> TestGpu.failNext("cuEventElapsedTime", UNKNOWN_ERROR));

    private final CpuReason reason;
    private final String message;
    private final Runnable cause;

    Trouble(CpuReason reason, String message, Runnable cause) {
      this.reason = reason;
      this.message = message;
      this.cause = cause;
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {MLP, "logistic-regression", "fixed-batch", "mixes-rows"})
  void aModelRunsOnTheGpuAndIsLoadedOnce(String model) {
    AtomicInteger fetches = new AtomicInteger();
    Callable<Path> counted =
        () -> {
          fetches.incrementAndGet();
          return file(model);
        };
    try (TestExecutor executor = TestExecutor.in(GpuMode.AUTO)) {
      for (int round = 0; round < 3; round++) {
        try (InferenceEngine task = executor.engines.forModel(model, counted, List.of())) {
          score(task, model, ROWS, executor.counts);
        }
      }
      assertThat(executor.counts.cpuRows()).isEmpty();
      assertThat(executor.count(GPU_ROWS)).isEqualTo(3 * ROWS);
      assertThat(executor.count(CAPTURES)).isEqualTo(1);
      assertThat(fetches).hasValue(1);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void multipliesWithCublasOnlyWhereItIsInstalled(boolean installed) {
    TestGpu.setCublas(installed);
    long products = TestGpu.count("cublasSgemm");
    try (TestExecutor executor = TestExecutor.in(GpuMode.REQUIRED);
        InferenceEngine task = task(executor, MLP)) {
      // Enough rows to be worth cuBLAS, plainly and then replayed.
      score(task, MLP, 300, EngineMetrics.NONE);
      score(task, MLP, 300, EngineMetrics.NONE);
    }
    assertThat(TestGpu.count("cublasSgemm") > products).isEqualTo(installed);
  }

  @ParameterizedTest
  @EnumSource
  void autoRerunsTheBatchOnTheCpuAndSaysWhy(Trouble trouble) {
    trouble.cause.run();
    try (TestExecutor executor = TestExecutor.in(GpuMode.AUTO)) {
      try (InferenceEngine task = task(executor, MLP)) {
        score(task, MLP, ROWS, executor.counts);
        score(task, MLP, ROWS, executor.counts);
      }
      assertThat(executor.counts.cpuRows()).isEqualTo(Map.of(trouble.reason, 2L * ROWS));
      assertThat(executor.count(CPU_ROWS)).isEqualTo(2 * ROWS);
      assertThat(executor.count(GPU_ROWS)).isZero();

      TestGpu.reset();
      run(executor, MLP);
      assertThat(executor.count(GPU_ROWS)).as("the next task tries again").isEqualTo(ROWS);
    }
  }

  @ParameterizedTest
  @EnumSource
  void requiredFailsWithTheCause(Trouble trouble) {
    trouble.cause.run();
    try (TestExecutor executor = TestExecutor.in(GpuMode.REQUIRED)) {
      assertThatThrownBy(() -> run(executor, MLP))
          .hasMessageContainingAll("gpu.mode is required", "model.onnx", trouble.message);
      assertThat(executor.count(CPU_ROWS)).isZero();
      assertThat(executor.stickyErrors).hasValue(0);
    }
  }

  @Test
  void anOperatorThatWeLackOpensNoContext() {
    long contexts = TestGpu.count("cuDevicePrimaryCtxRetain");
    try (TestExecutor auto = TestExecutor.in(GpuMode.AUTO);
        TestExecutor required = TestExecutor.in(GpuMode.REQUIRED)) {
      run(auto, "quantized");
      assertThat(auto.counts.cpuRows()).isEqualTo(Map.of(CpuReason.UNSUPPORTED_MODEL, (long) ROWS));
      assertThatThrownBy(() -> run(required, "quantized"))
          .hasMessageContaining("DynamicQuantizeLinear");
    }
    assertThat(TestGpu.count("cuDevicePrimaryCtxRetain")).isEqualTo(contexts);
  }

  @Test
  void offNeverStartsTheDriver() {
    long starts = TestGpu.count("cuInit");
    try (TestExecutor executor = TestExecutor.in(GpuMode.OFF)) {
      run(executor, MLP);
      assertThat(executor.counts.cpuRows()).isEqualTo(Map.of(CpuReason.GPU_OFF, (long) ROWS));
      assertThatThrownBy(() -> executor.run(Affine.by(2), 1))
          .hasMessageContaining("gpu.mode is off");
    }
    assertThat(TestGpu.count("cuInit")).isEqualTo(starts);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuGraphLaunch", "cuStreamSynchronize"})
  void aStickyErrorSendsEveryModelToTheCpuAndEndsNothing(String call) {
    try (TestExecutor executor = TestExecutor.in(GpuMode.AUTO)) {
      run(executor, MLP);
      TestGpu.failNext(call, ILLEGAL_ADDRESS);
      run(executor, MLP);
      long driverCalls = TestGpu.count("cuCtxSetCurrent");
      run(executor, "pca");
      assertThat(TestGpu.count("cuCtxSetCurrent")).isEqualTo(driverCalls);
      assertThat(executor.counts.cpuRows()).isEqualTo(Map.of(CpuReason.GPU_FAILURE, 2L * ROWS));
      assertThat(executor.stickyErrors).hasValue(0);

      assertThatThrownBy(() -> executor.run(Affine.by(2), 1))
          .hasMessageContaining("ILLEGAL_ADDRESS");
      assertThat(executor.stickyErrors).as("kernels have nowhere else to run").hasValue(1);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuGraphLaunch", "cuStreamSynchronize"})
  void aStickyErrorEndsTheExecutorOnceWhereAGpuIsRequired(String call) {
    try (TestExecutor executor = TestExecutor.in(GpuMode.REQUIRED)) {
      run(executor, MLP);
      TestGpu.failNext(call, ILLEGAL_ADDRESS);
      assertThatThrownBy(() -> run(executor, MLP)).hasMessageContainingAll(call, "ILLEGAL_ADDRESS");
      assertThatThrownBy(() -> run(executor, MLP)).hasMessageContaining("an earlier error");
      assertThat(executor.stickyErrors).hasValue(1);
    }
  }

  @Test
  void aMissingFileIsNamedAndNotRemembered() {
    try (TestExecutor executor = TestExecutor.in(GpuMode.AUTO)) {
      assertThatThrownBy(() -> executor.engines.forModel(MLP, () -> file("absent"), List.of()))
          .hasMessageContaining(file("absent").toString());
      run(executor, MLP);
    }
  }

  private static void run(TestExecutor executor, String model) {
    try (InferenceEngine task = task(executor, model)) {
      score(task, model, ROWS, executor.counts);
    }
  }

  private static InferenceEngine task(TestExecutor executor, String model) {
    return executor.engines.forModel(model, () -> file(model), List.of());
  }

  /** Compares a batch's answers with those of ONNX Runtime, opened apart from the executor. */
  private static void score(InferenceEngine task, String model, int rows, EngineMetrics metrics) {
    try {
      OnnxModel onnx = OnnxModel.load(file(model));
      Tensor input =
          Tensor.zeros(ElementType.FLOAT, onnx.signature().inputs().get(0).shape().withRows(rows));
      Random random = new Random(SEEDS.incrementAndGet());
      for (ByteBuffer bytes = input.bytes(); bytes.hasRemaining(); ) {
        bytes.putFloat((float) random.nextGaussian());
      }
      List<Tensor> actual = task.submit(List.of(input), metrics).get();
      try (InferenceEngine oracle =
          BatchInvariantEngine.around(CpuEngine.open(file(model), onnx, 1), onnx)) {
        assertAlike(actual, oracle.submit(List.of(input), EngineMetrics.NONE).get());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void assertAlike(List<Tensor> actual, List<Tensor> expected) {
    assertThat(actual.toString()).isEqualTo(expected.toString());
    for (int i = 0; i < expected.size(); i++) {
      if (expected.get(i).type() == ElementType.STRING) {
        assertThat(actual.get(i).strings()).isEqualTo(expected.get(i).strings());
      } else {
        assertThat(Affine.floats(actual.get(i)))
            .containsExactly(Affine.floats(expected.get(i)), within(1e-4f));
      }
    }
  }

  private static Path file(String model) {
    return Path.of("src/test/resources/models", model, "model.onnx");
  }
}
