package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** A kernel, valid as long as its module. Any number of threads may use it at once. */
public final class CudaFunction {
  private final CudaModule module;
  private final String name;
  private final long handle;
  private final List<Integer> parameterBytes;
  private int sharedLimitBytes;

  CudaFunction(CudaModule module, String name) {
    this.module = module;
    this.name = name;
    long[] function = new long[1];
    int status = DriverApi.cuModuleGetFunction(function, module.enter(), name);
    check(status, "cuModuleGetFunction", "find the kernel " + name);
    this.handle = function[0];
    this.parameterBytes = readParameters(handle, name);
    int[] limit = new int[1];
    int attribute = DriverApi.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    status = DriverApi.cuFuncGetAttribute(limit, attribute, handle);
    check(status, "cuFuncGetAttribute", "describe the kernel " + name);
    this.sharedLimitBytes = limit[0];
  }

  /** The driver gives no count, but refuses the first index past the end. */
  private static List<Integer> readParameters(long handle, String name) {
    List<Integer> sizes = new ArrayList<>();
    long[] bytes = new long[1];
    while (true) {
      int status = DriverApi.cuFuncGetParamInfo(handle, sizes.size(), new long[1], bytes);
      if (status == DriverApi.CUDA_ERROR_INVALID_VALUE) {
        return List.copyOf(sizes);
      }
      check(status, "cuFuncGetParamInfo", "describe the kernel " + name);
      sizes.add(Math.toIntExact(bytes[0]));
    }
  }

  public String name() {
    return name;
  }

  /** The size of each parameter. */
  public List<Integer> parameterBytes() {
    return parameterBytes;
  }

  /**
   * Fixes a launch, copying the remaining bytes of each argument.
   *
   * @throws IllegalArgumentException if the arguments differ from the parameters in number or size
   */
  public KernelLaunch prepare(Dim3 grid, Dim3 block, int sharedBytes, List<ByteBuffer> arguments) {
    List<Integer> given = arguments.stream().map(ByteBuffer::remaining).toList();
    if (!given.equals(parameterBytes)) {
      throw new IllegalArgumentException(
          "the kernel %s takes %s arguments of %s bytes, and was given %s of %s"
              .formatted(name, parameterBytes.size(), parameterBytes, given.size(), given));
    }
    allowShared(sharedBytes);
    return new KernelLaunch(this, grid, block, sharedBytes, arguments);
  }

  /** More than 48 KiB has to be asked for. */
  private synchronized void allowShared(int bytes) {
    if (bytes > sharedLimitBytes) {
      module.enter();
      int attribute = DriverApi.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
      String doing = "give the kernel " + name + " " + bytes + " bytes of shared memory";
      check(DriverApi.cuFuncSetAttribute(handle, attribute, bytes), "cuFuncSetAttribute", doing);
      sharedLimitBytes = bytes;
    }
  }

  long handle() {
    module.handle();
    return handle;
  }
}
