package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.KernelLaunch.argument;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What holds for memory, streams, events and kernels, on the emulated driver and on a real one. */
@Tag(TestGpu.BUNDLED)
class StreamContractTest extends DriverFixture {
  @Test
  void aDeviceDescribesItself() {
    CudaDevice device = context.device();
    assertThat(CudaDriver.load().devices()).first().isEqualTo(device);
    assertThat(device.name()).isNotBlank();
    assertThat(device.uuid()).matches("GPU-[0-9a-f-]{36}");
    assertThat(device.computeCapability()).isBetween(75, 200);
    assertThat(context.freeBytes()).isBetween(1L, device.memoryBytes());
    assertThat(refusal(() -> CudaDriver.load().device(999)))
        .hasMessageStartingWith(
            "cannot find device 999: cuDeviceGet answered 101 (CUDA_ERROR_INVALID_DEVICE");
  }

  @Test
  void randomCopiesAndFillsDoWhatTheyDoToAnArray() {
    int size = 1000;
    Random random = new Random(1);
    byte[] source = new byte[size];
    random.nextBytes(source);
    PinnedMemory pinned = own(context.allocatePinned(size));
    pinned.bytes().put(source);
    DeviceMemory[] memories = {onDevice(new int[size / 4]), onDevice(new int[size / 4])};
    byte[][] expected = new byte[2][size];
    for (int step = 0; step < 300; step++) {
      int bytes = random.nextInt(100);
      int from = random.nextInt(size - bytes + 1);
      int to = random.nextInt(size - bytes + 1);
      int side = random.nextInt(2);
      switch (random.nextInt(3)) {
        case 0 -> {
          stream.copy(pinned, from, memories[side], to, bytes);
          System.arraycopy(source, from, expected[side], to, bytes);
        }
        case 1 -> {
          stream.copy(memories[1 - side], from, memories[side], to, bytes);
          System.arraycopy(expected[1 - side], from, expected[side], to, bytes);
        }
        default -> {
          stream.fill(memories[side], to, bytes, (byte) step);
          Arrays.fill(expected[side], to, to + bytes, (byte) step);
        }
      }
    }
    assertThat(read(memories[0])).isEqualTo(ByteBuffer.wrap(expected[0]));
    assertThat(read(memories[1])).isEqualTo(ByteBuffer.wrap(expected[1]));
  }

  @Test
  void anUploadOfManyChunksHasArrivedWhenItReturns() {
    byte[] bytes = new byte[9_000_001];
    new Random(2).nextBytes(bytes);
    ByteBuffer tail = ByteBuffer.wrap(bytes).position(5);
    DeviceMemory memory = own(context.allocate(tail.remaining()));
    own(context.newStream()).upload(tail, memory, 0);
    assertThat(read(memory).mismatch(tail)).isEqualTo(-1);
  }

  @Test
  void misuseIsRefusedBeforeItReachesTheDriver() {
    DeviceMemory memory = onDevice(1, 2);
    assertThatThrownBy(() -> stream.fill(memory, 4, 5, (byte) 0))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> prepare("contract_store", 1, 1, argument(1L), argument(1)))
        .hasMessage(
            "the kernel contract_store takes 2 arguments of [8, 8] bytes, and was given 2 of [8, 4]");
    memory.close();
    memory.close();
    assertThatThrownBy(memory::address).hasMessage("this DeviceMemory is closed");
  }

  @Test
  void runningOutOfMemoryIsNotSticky() {
    long tooMuch = 64 * context.device().memoryBytes();
    CudaException failure = refusal(() -> context.allocate(tooMuch));
    assertThat(failure).hasMessageContainingAll("allocate " + tooMuch + " bytes", "cuMemAlloc");
    assertThat(failure.isOutOfMemory()).isTrue();
    assertThat(failure.isSticky()).isFalse();
    assertThat(ints(onDevice(7))).containsExactly(7);
  }

  @ParameterizedTest
  @ValueSource(ints = {32, 96, 1024})
  void threadsWorkTogether(int threads) {
    int[] values = new Random(threads).ints(5000, -1000, 1000).toArray();
    DeviceMemory total = onDevice(0);
    stream.launch(
        prepare(
            "contract_sum",
            values.length / threads + 1,
            threads,
            argument(onDevice(values).address()),
            argument(values.length),
            argument(total.address())));
    assertThat(ints(total)).containsExactly(IntStream.of(values).sum());
  }

  @Test
  void aKernelMayHaveMoreThan48KiBOfSharedMemory() {
    int count = 15_000;
    DeviceMemory values = onDevice(IntStream.range(0, count).toArray());
    List<ByteBuffer> arguments = List.of(argument(values.address()), argument(count));
    stream.launch(
        module
            .function("contract_reverse")
            .prepare(Dim3.of(1), Dim3.of(128), 4 * count, arguments));
    assertThat(ints(values)).isEqualTo(IntStream.range(0, count).map(i -> count - 1 - i).toArray());
  }

  @Test
  void aStructAndThreeDimensionsReachTheKernel() {
    DeviceMemory values = onDevice(new int[1 + 24 * 30]);
    ByteBuffer target =
        ByteBuffer.allocate(16)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putInt(0, 1)
            .putLong(8, values.address());
    stream.launch(
        module
            .function("contract_coordinates")
            .prepare(new Dim3(2, 3, 4), new Dim3(5, 2, 3), 0, List.of(target)));
    assertThat(ints(values))
        .startsWith(0, 0, 1, 2, 3, 4, 10)
        .endsWith(321_213, 321_214)
        .hasSize(721);
  }

  @ParameterizedTest
  @CsvSource({"0, 1, 1", "1, 65536, 1", "1, 1, 1025"})
  void aLaunchPastTheLimitsIsRefusedAndHarmsNothing(int gridX, int gridY, int threads) {
    DeviceMemory value = onDevice(0);
    List<ByteBuffer> arguments = List.of(argument(value.address()), argument(0L));
    KernelLaunch launch =
        module
            .function("contract_store")
            .prepare(new Dim3(gridX, gridY, 1), Dim3.of(threads), 0, arguments);
    assertThat(refusal(() -> stream.launch(launch)))
        .hasMessageContainingAll("contract_store<<<", "answered 1 ");
    assertThat(ints(value)).containsExactly(0);
  }

  @Test
  void aMissingKernelAndABadImageAreNamed() {
    assertThat(refusal(() -> module.function("absent")))
        .hasMessageContainingAll("absent", "CUDA_ERROR_NOT_FOUND");
    assertThat(refusal(() -> context.loadModule("no kernels".getBytes(StandardCharsets.UTF_8))))
        .hasMessageContaining("cannot load kernels");
  }

  @Test
  void anEventOrdersTwoStreamsAndKeepsTime() {
    DeviceMemory x = floatsOnDevice(1, 2);
    DeviceMemory y = floatsOnDevice(0, 0);
    CudaStream other = own(context.newStream());
    CudaEvent start = own(context.newEvent());
    CudaEvent end = own(context.newEvent());
    assertThat(end.isDone()).isTrue();
    other.record(start);
    other.launch(axpy(3, x, y));
    other.record(end);
    stream.await(end);
    assertThat(floats(y)).containsExactly(3, 6);
    assertThat(end.isDone()).isTrue();
    assertThat(end.nanosSince(start)).isPositive();
    assertThat(stream.isDone()).isTrue();
  }

  @Test
  void anyThreadMayUseAResource() {
    DeviceMemory memory = onAnotherThread(() -> onDevice(4, 5));
    assertThat(onAnotherThread(() -> ints(memory))).containsExactly(4, 5);
  }

  @Test
  void theDriverRefusesAThreadWithNoContext() {
    assertThat(onAnotherThread(() -> DriverApi.cuMemAllocV2(new long[1], 8))).isEqualTo(201);
  }

  @Test
  void ptxThatNoCompilerHereHasSeenRuns() {
    TestGpu.assumeReal("the emulated driver does not interpret PTX");
    String ptx =
        """
        .version 7.0
        .target sm_75
        .address_size 64
        .visible .entry store_answer(.param .u64 place) {
          .reg .b64 %address;
          ld.param.u64 %address, [place];
          st.u32 [%address], 42;
          ret;
        }
        """;
    CudaModule written = own(context.loadModule(ptx.getBytes(StandardCharsets.UTF_8)));
    DeviceMemory value = onDevice(0);
    stream.launch(
        written
            .function("store_answer")
            .prepare(Dim3.of(1), Dim3.of(1), 0, List.of(argument(value.address()))));
    assertThat(ints(value)).containsExactly(42);
    byte[] broken = ptx.replace("st.u32", "nonsense").getBytes(StandardCharsets.UTF_8);
    assertThat(refusal(() -> context.loadModule(broken)))
        .hasMessageContainingAll("CUDA_ERROR_INVALID_PTX", "line 7");
  }
}
