package dev.slipstream.gpu.cuda;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * A kernel with its arguments, for any number of {@link CudaStream#launch}es. The driver copies the
 * arguments at each, so nothing needs to keep this alive.
 *
 * <p>The arguments lie in one block: a pointer to each, then each at a multiple of 16 bytes.
 */
public final class KernelLaunch {
  private static final int ALIGNMENT = 16;

  private final CudaFunction function;
  private final Dim3 grid;
  private final Dim3 block;
  private final int sharedBytes;
  private final Memory parameters;

  KernelLaunch(
      CudaFunction function, Dim3 grid, Dim3 block, int sharedBytes, List<ByteBuffer> arguments) {
    this.function = function;
    this.grid = grid;
    this.block = block;
    this.sharedBytes = sharedBytes;
    int offset = aligned((arguments.size() + 1) * Long.BYTES);
    int size = offset + arguments.stream().mapToInt(a -> aligned(a.remaining())).sum();
    parameters = new Memory(size);
    parameters.clear();
    ByteBuffer bytes = parameters.getByteBuffer(0, size);
    for (ByteBuffer argument : arguments) {
      bytes.putLong(Pointer.nativeValue(parameters) + offset);
      bytes.put(offset, argument, argument.position(), argument.remaining());
      offset += aligned(argument.remaining());
    }
  }

  private static int aligned(int bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }

  /** The argument for a pointer or a {@code long long}. */
  public static ByteBuffer argument(long value) {
    return ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN).putLong(0, value);
  }

  public static ByteBuffer argument(int value) {
    return ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN).putInt(0, value);
  }

  public static ByteBuffer argument(float value) {
    return argument(Float.floatToRawIntBits(value));
  }

  void enqueue(long stream) {
    int status =
        DriverApi.cuLaunchKernel(
            function.handle(),
            grid.x(),
            grid.y(),
            grid.z(),
            block.x(),
            block.y(),
            block.z(),
            sharedBytes,
            stream,
            parameters,
            0);
    if (status != DriverApi.CUDA_SUCCESS) {
      throw DriverApi.failure(status, "cuLaunchKernel", "launch " + this, "");
    }
  }

  @Override
  public String toString() {
    return function.name() + "<<<" + grid + ", " + block + ", " + sharedBytes + ">>>";
  }
}
