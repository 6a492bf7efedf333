package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.KernelLaunch.argument;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.slipstream.gpu.cuda.driver.CudaException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * A context, a stream and the contract's kernels for each test, and the closing of all it opens.
 */
@ExtendWith(TestGpu.class)
public abstract class DriverFixture {
  private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();

  public CudaContext context;
  public CudaStream stream;
  CudaModule module;

  @BeforeEach
  void open() {
    context = own(CudaDriver.load().device(0).retainContext());
    stream = own(context.newStream());
    module = own(context.loadModule(TestGpu.testKernels()));
  }

  @AfterEach
  void closeAll() throws Exception {
    while (!owned.isEmpty()) {
      owned.pop().close();
    }
  }

  public <T extends AutoCloseable> T own(T resource) {
    owned.push(resource);
    return resource;
  }

  DeviceMemory onDevice(int... values) {
    ByteBuffer bytes = ByteBuffer.allocate(4 * values.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asIntBuffer().put(values);
    DeviceMemory memory = own(context.allocate(bytes.capacity()));
    stream.upload(bytes, memory, 0);
    return memory;
  }

  public DeviceMemory floatsOnDevice(float... values) {
    return onDevice(
        IntStream.range(0, values.length).map(i -> Float.floatToIntBits(values[i])).toArray());
  }

  ByteBuffer read(DeviceMemory memory) {
    PinnedMemory pinned = own(context.allocatePinned(memory.size()));
    stream.copy(memory, 0, pinned, 0, memory.size());
    stream.synchronize();
    return pinned.bytes();
  }

  int[] ints(DeviceMemory memory) {
    int[] values = new int[(int) memory.size() / 4];
    read(memory).asIntBuffer().get(values);
    return values;
  }

  public float[] floats(DeviceMemory memory) {
    float[] values = new float[(int) memory.size() / 4];
    read(memory).asFloatBuffer().get(values);
    return values;
  }

  /** {@code y += a * x}. */
  KernelLaunch axpy(float a, DeviceMemory x, DeviceMemory y) {
    int count = (int) y.size() / 4;
    return prepare(
        "contract_axpy",
        count / 64 + 1,
        64,
        argument(a),
        argument(x.address()),
        argument(y.address()),
        argument(count));
  }

  KernelLaunch prepare(String kernel, int blocks, int threads, ByteBuffer... arguments) {
    return module
        .function(kernel)
        .prepare(Dim3.of(blocks), Dim3.of(threads), 0, List.of(arguments));
  }

  public CudaGraph capture(Runnable work) {
    return own(stream.capture(CaptureMode.THREAD_LOCAL, work));
  }

  static CudaException refusal(ThrowingCallable call) {
    Throwable thrown = catchThrowable(call);
    assertThat(thrown).isInstanceOf(CudaException.class);
    return (CudaException) thrown;
  }

  static <T> T onAnotherThread(Supplier<T> call) {
    return CompletableFuture.supplyAsync(call, task -> new Thread(task).start()).join();
  }
}
