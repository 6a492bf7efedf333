package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.KernelLaunch.argument;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.nvrtc.CompilationException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag(TestGpu.BUNDLED)
class RuntimeCompilerTest extends DriverFixture {
  /** As in contract.cu, so that the emulated driver has it too. */
  private static final String SOURCE =
      """
      extern "C" __global__ void contract_store(char* base, long long offset) {
        *reinterpret_cast<int*>(base + offset) = 1;
      }
      """;

  @BeforeEach
  void requireNvrtc() {
    Optional<String> obstacle = RuntimeCompiler.whyUnavailable();
    assumeTrue(obstacle.isEmpty(), obstacle::get);
  }

  @Test
  void sourceBecomesPtxThatRuns() throws CompilationException {
    byte[] ptx = RuntimeCompiler.toPtx("store.cu", SOURCE, 75);
    assertThat(new String(ptx, StandardCharsets.UTF_8))
        .contains(".target sm_75")
        .doesNotContain("\0");
    assertRuns(ptx);
  }

  @Test
  void sourceBecomesACubinThatRuns() throws CompilationException {
    TestGpu.assumeReal("the emulated driver runs no cubin");
    assertRuns(RuntimeCompiler.toCubin("store.cu", SOURCE, context.device().computeCapability()));
  }

  private void assertRuns(byte[] image) {
    DeviceMemory values = onDevice(0, 0);
    CudaFunction store = own(context.loadModule(image)).function("contract_store");
    stream.launch(
        store.prepare(
            Dim3.of(1), Dim3.of(1), 0, List.of(argument(values.address()), argument(4L))));
    assertThat(ints(values)).containsExactly(0, 1);
  }

  @Test
  void aTruncatedCubinNeverReachesTheDriver() throws CompilationException {
    byte[] cubin = RuntimeCompiler.toCubin("store.cu", SOURCE, 75);
    ModuleImageCheck.check(cubin, context.device());
    for (int length = 4; length < cubin.length; length++) {
      byte[] part = Arrays.copyOf(cubin, length);
      assertThat(refusal(() -> context.loadModule(part))).hasMessageContaining("truncated");
    }
  }

  @Test
  void aDamagedCubinPassesTheCheckOrIsRefused() throws CompilationException {
    byte[] cubin = RuntimeCompiler.toCubin("store.cu", SOURCE, 75);
    Random random = new Random(4);
    Set<Class<?>> failures = new HashSet<>();
    for (int round = 0; round < 5000; round++) {
      byte[] damaged = cubin.clone();
      damaged[random.nextInt(round % 2 == 0 ? 64 : cubin.length)] = (byte) random.nextInt();
      Optional.ofNullable(catchThrowable(() -> ModuleImageCheck.check(damaged, context.device())))
          .ifPresent(failure -> failures.add(failure.getClass()));
    }
    assertThat(failures).containsExactly(CudaException.class);
  }

  @Test
  void anErrorCarriesTheCompilersLog() {
    assertThatThrownBy(() -> RuntimeCompiler.toPtx("store.cu", SOURCE.replace("= 1", "= one"), 75))
        .isInstanceOf(CompilationException.class)
        .hasMessageContainingAll("NVRTC_ERROR_COMPILATION", "store.cu(2)", "\"one\" is undefined");
  }
}
