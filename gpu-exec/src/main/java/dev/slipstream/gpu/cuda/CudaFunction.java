package dev.slipstream.gpu.cuda;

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
    DriverApi.check(
        DriverApi.cuModuleGetFunction(function, module.enter(), name),
        "cuModuleGetFunction",
        "find the kernel " + name);
    this.handle = function[0];
    this.parameterBytes = readParameters(handle, name);
    int[] limit = new int[1];
    DriverApi.check(
        DriverApi.cuFuncGetAttribute(
            limit, DriverApi.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, handle),
        "cuFuncGetAttribute",
        "describe the kernel " + name);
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
      DriverApi.check(status, "cuFuncGetParamInfo", "describe the kernel " + name);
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
          "the kernel "
              + name
              + " takes "
              + parameterBytes.size()
              + " arguments of "
              + parameterBytes
              + " bytes, and was given "
              + given.size()
              + " of "
              + given);
    }
    allowShared(sharedBytes);
    return new KernelLaunch(this, grid, block, sharedBytes, arguments);
  }

  /** More than 48 KiB has to be asked for. */
  private synchronized void allowShared(int bytes) {
    if (bytes > sharedLimitBytes) {
      module.enter();
      DriverApi.check(
          DriverApi.cuFuncSetAttribute(
              handle, DriverApi.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes),
          "cuFuncSetAttribute",
          "give the kernel " + name + " " + bytes + " bytes of shared memory");
      sharedLimitBytes = bytes;
    }
  }

  long handle() {
    module.handle();
    return handle;
  }
}
