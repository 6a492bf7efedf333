package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.cuda.nvrtc.CompilationException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import dev.slipstream.gpu.kernels.Count;
import dev.slipstream.gpu.kernels.KernelProgram;
import dev.slipstream.gpu.kernels.KernelProgram.Type;
import dev.slipstream.gpu.kernels.KernelProgramAdapter;
import dev.slipstream.gpu.kernels.Launch;
import dev.slipstream.gpu.plan.GpuProgram;
import dev.slipstream.gpu.plan.UnsupportedModelException;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(TestGpu.class)
@Tag(TestGpu.BUNDLED)
class UserKernelsTest {
  private static final String TWICE =
      """
      extern "C" __global__ void twice(const float* x, float* y, int elements) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < elements) y[i] = 2 * x[i] + 1;
      }
      """;

  @Test
  void passesEveryTypeOfColumnAndArgument() {
    KernelProgram program =
        Affine.builder()
            .input("a", Type.BYTE)
            .input("b", Type.SHORT)
            .input("c", Type.INT)
            .input("negate", Type.BOOLEAN)
            .output("sum", Type.DOUBLE)
            .constant("doubles", new double[] {9, 0.25})
            .constant("ints", new int[] {9, 1_000_000})
            .launch(
                Launch.of("executor_every_type")
                    .grid(Count.of(1), Count.rows())
                    .block(2)
                    .sharedBytes(2 * Double.BYTES)
                    .buffer("a")
                    .buffer("b")
                    .buffer("c")
                    .buffer("negate")
                    .buffer("doubles")
                    .buffer("ints")
                    .intValue(-7)
                    .longValue(1L << 40)
                    .floatValue(0.5f)
                    .doubleValue(0.125)
                    .buffer("sum"))
            .build();
    List<Tensor> inputs =
        program.signature().inputs().stream()
            .map(port -> Tensor.zeros(port.type(), Shape.of(3)))
            .toList();
    inputs.get(0).bytes().put(0, (byte) -1);
    inputs.get(1).bytes().putShort(2, (short) -300);
    inputs.get(2).bytes().putInt(8, 70_000);
    inputs.get(3).bytes().put(2, (byte) 1);
    double[] sums = new double[3];
    try (TestExecutor executor = TestExecutor.withSlots(1);
        InferenceEngine task = executor.engines.forKernels(program, List.of())) {
      task.submit(inputs, EngineMetrics.NONE).get().get(0).bytes().asDoubleBuffer().get(sums);
    }
    double common = (1L << 40) + 1_000_000 - 7 + 0.875;
    assertThat(sums).containsExactly(common - 1, common - 300, -(common + 70_000));
  }

  @Test
  void runsSourceAndCubins() throws CompilationException {
    TestGpu.assumeReal("the emulated driver runs no machine code");
    assumeNvrtc();
    int card = TestGpu.assumeAvailable().device(0).computeCapability();
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      executor.run(twice(KernelProgram.fromSource(TWICE)), 100);
      executor.run(
          twice(KernelProgram.fromCubin(RuntimeCompiler.toCubin("twice.cu", TWICE, card))), 100);
    }
  }

  @Test
  void compilesSourceOnceToACubinThatIsRefusedWhenTruncated() throws UnsupportedModelException {
    assumeNvrtc();
    GpuProgram program = new KernelProgramAdapter(twice(KernelProgram.fromSource(TWICE)).program());
    byte[] cubin = program.image(80);
    assertThat(program.image(80)).isSameAs(cubin);
    assertThat(new KernelProgramAdapter(twice(KernelProgram.fromCubin(cubin)).program()).image(80))
        .isEqualTo(cubin);
    assertThatThrownBy(() -> KernelProgram.fromCubin(Arrays.copyOf(cubin, cubin.length / 2)))
        .hasMessageContaining("truncated");
  }

  @Test
  void givesTheCompilersMessage() {
    assumeNvrtc();
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      Affine broken = twice(KernelProgram.fromSource(TWICE.replace("2 *", "nowhere *")));
      assertThatThrownBy(() -> executor.run(broken, 1))
          .hasMessageContainingAll("kernels.cu(3)", "nowhere");
    }
  }

  @Test
  void namesAKernelThatIsMissingOrTakesOtherArguments() {
    Launch tooFew = Launch.of("executor_affine").grid(Count.of(1)).block(1).buffer("x").buffer("y");
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      assertThatThrownBy(() -> executor.run(twice(Affine.builder()), 1))
          .hasMessageContaining("find the kernel twice");
      assertThatThrownBy(() -> executor.run(withLaunch(Affine.builder(), tooFew), 1))
          .hasMessageContainingAll("executor_affine takes 4 arguments", "given 2");
      assertThat(executor.stickyErrors).hasValue(0);
    }
  }

  @Test
  void aKernelThatFaultsFailsItsTaskAndEndsTheExecutor() {
    TestGpu.assumeEmulated();
    Launch wild =
        Launch.of("executor_affine")
            .grid(Count.of(1))
            .block(1)
            .buffer("x")
            .longValue(8)
            .buffer("y")
            .intValue(1);
    try (TestExecutor executor = TestExecutor.withSlots(1)) {
      assertThatThrownBy(() -> executor.run(withLaunch(Affine.builder(), wild), 1))
          .hasMessageContainingAll("kernels [executor_affine]", "ILLEGAL_ADDRESS");
      assertThat(executor.stickyErrors).hasValue(1);
    }
  }

  private static Affine twice(KernelProgram.Builder code) {
    return withLaunch(
        code,
        Launch.of("twice")
            .grid(Count.rows().dividedBy(32))
            .block(32)
            .buffer("x")
            .buffer("y")
            .count(Count.rows()));
  }

  private static Affine withLaunch(KernelProgram.Builder code, Launch launch) {
    return new Affine(
        2, 1, code.input("x", Type.FLOAT, 1).output("y", Type.FLOAT, 1).launch(launch).build());
  }

  private static void assumeNvrtc() {
    Optional<String> obstacle = RuntimeCompiler.whyUnavailable();
    assumeTrue(obstacle.isEmpty(), obstacle::get);
  }
}
