package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.KernelLaunch.argument;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.cuda.driver.CudaException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The emulated driver's strictness, and failures that would ruin a real GPU's process. */
class EmulatedDriverTest extends DriverFixture {
  @BeforeAll
  static void requireEmulator() {
    TestGpu.assumeEmulated();
  }

  @Test
  void newMemoryIsPoisonAndWorkWaitsUntilItIsNeeded() {
    assertThat(floats(own(context.allocate(4)))[0]).isNaN();
    PinnedMemory host = own(context.allocatePinned(4));
    stream.copy(onDevice(7), 0, host, 0, 4);
    assertThat(stream.isDone()).isFalse();
    assertThat(host.bytes().getInt()).isEqualTo(-1);
    assertThat(stream.isDone()).isTrue();
    assertThat(host.bytes().getInt()).isEqualTo(7);
  }

  @Test
  void aFreedPointerInAGraphIsAStickyError() {
    DeviceMemory x = floatsOnDevice(1);
    KernelLaunch launch = axpy(1, x, floatsOnDevice(0));
    GraphExecutable executable = own(capture(() -> stream.launch(launch)).instantiate(stream));
    x.close();
    stream.launch(executable);
    assertSticky(700, "the kernel contract_axpy: a pointer to freed");
  }

  @Test
  void aFreedPointerInAStructIsFound() {
    DeviceMemory values = onDevice(0);
    ByteBuffer target =
        ByteBuffer.allocate(16).order(ByteOrder.LITTLE_ENDIAN).putLong(8, values.address());
    stream.launch(prepare("contract_coordinates", 1, 1, target));
    values.close();
    assertSticky(700, "a pointer to freed");
  }

  @ParameterizedTest
  @CsvSource({"8, 700, past the end", "256, 700, illegal memory access", "2, 716, misaligned"})
  void aStrayWriteIsAStickyErrorAndSparesTheJvm(long offset, int code, String words) {
    stream.launch(
        prepare("contract_store", 1, 1, argument(onDevice(0, 0).address()), argument(offset)));
    assertSticky(code, words);
  }

  @Test
  void threadsThatWaitForEachOtherTimeOutAndLeaveTheFibersUsable() {
    stream.launch(prepare("contract_deadlock", 1, 32));
    assertSticky(702, "wait for each other");
    TestGpu.reset();
    DeviceMemory total = onDevice(0);
    stream.launch(
        prepare(
            "contract_sum",
            1,
            64,
            argument(onDevice(3, 4).address()),
            argument(2),
            argument(total.address())));
    assertThat(ints(total)).containsExactly(7);
  }

  private void assertSticky(int code, String words) {
    CudaException failure = refusal(stream::synchronize);
    assertThat(failure).hasMessageContaining(words);
    assertThat(failure.isSticky()).isTrue();
    assertThat(refusal(() -> context.allocate(1)).code()).isEqualTo(code);
  }

  @Test
  void anInjectedErrorComesAtItsTurn() {
    TestGpu.fail("cuMemAlloc", 2, 1, 1);
    own(context.allocate(1));
    assertThat(refusal(() -> context.allocate(1)).isOutOfMemory()).isTrue();
    own(context.allocate(1));
  }

  @Test
  void aStickyErrorBehindCublasIsToldAsOne() {
    CublasHandle blas = own(CublasHandle.open(stream));
    long one = floatsOnDevice(1).address();
    TestGpu.failNext("cublasSgemm", 719);
    assertThat(refusal(() -> blas.multiply(one, false, one, false, one, 1, 1, 1, 1)).code())
        .isEqualTo(719);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuMemAlloc", "cublasCreate", "cublasSetWorkspace"})
  void aCublasThatCannotStartLeaksNothing(String call) {
    Map<String, Long> before = TestGpu.live();
    TestGpu.failNext(call, 2);
    assertThat(refusal(() -> CublasHandle.open(stream)).isOutOfMemory()).isTrue();
    assertThat(TestGpu.live()).isEqualTo(before);
  }

  @Test
  void cublasMayBeMissing() {
    TestGpu.setCublas(false);
    assertThat(refusal(() -> CublasHandle.open(stream)))
        .hasMessageContaining("cuBLAS does not start");
    TestGpu.setCublas(true);
    assertThat(CublasHandle.whyUnavailable()).isEmpty();
  }

  @Test
  void anOldDriverOrCardIsToldAsOne() {
    TestGpu.setDriverVersion(12020);
    assertThat(refusal(CudaDriver::load))
        .hasMessageContainingAll("12.2", "550")
        .matches(CudaException::isOldDriverOrCard);
    TestGpu.setDriverVersion(12040);
    byte[] newer = ".version 9.0\n.target sm_75\n".getBytes(StandardCharsets.UTF_8);
    assertThat(refusal(() -> context.loadModule(newer))).matches(CudaException::isOldDriverOrCard);
    TestGpu.reset();
    TestGpu.setComputeCapability(70);
    CudaContext volta = own(CudaDriver.load().device(0).retainContext());
    assertThat(refusal(() -> volta.loadModule(TestGpu.testKernels())))
        .hasMessageContainingAll("7.5", "7.0")
        .matches(CudaException::isOldDriverOrCard);
  }

  @Test
  void driver550LoadsTheJarsKernels() {
    TestGpu.setDriverVersion(12040);
    byte[] kernels = OnnxProgram.kernels().orElseThrow();
    assertThat(ModuleImageCheck.oldestDriverFor(kernels)).isEqualTo(12040);
    assertThat(own(context.loadModule(kernels)).function("map_floats").name())
        .isEqualTo("map_floats");
  }

  @ParameterizedTest
  @CsvSource({"89, 4", "90, 32"})
  void cublasGetsTheWorkspaceOfTheCardsGeneration(int capability, long mebibytes) {
    TestGpu.setComputeCapability(capability);
    CudaStream onCard = own(own(CudaDriver.load().device(0).retainContext()).newStream());
    long before = TestGpu.count("device bytes");
    own(CublasHandle.open(onCard));
    assertThat(TestGpu.count("device bytes") - before).isEqualTo(mebibytes << 20);
  }

  @Test
  void devicesAreApart() {
    TestGpu.setDeviceCount(0);
    assertThat(refusal(CudaDriver::load)).hasMessageContaining("CUDA_ERROR_NO_DEVICE");
    TestGpu.setDeviceCount(2);
    TestGpu.setMemoryBytes(1000);
    long contexts = TestGpu.count("contexts");
    CudaDevice device = CudaDriver.load().devices().get(1);
    assertThat(TestGpu.count("contexts")).isEqualTo(contexts);
    CudaContext second = own(device.retainContext());
    long freeOnFirst = context.freeBytes();
    DeviceMemory theirs = own(second.allocate(600));
    assertThat(second.freeBytes()).isEqualTo(400);
    assertThat(context.freeBytes()).isEqualTo(freeOnFirst);
    stream.launch(prepare("contract_store", 1, 1, argument(theirs.address()), argument(0L)));
    assertSticky(700, "another device's memory");
  }
}
