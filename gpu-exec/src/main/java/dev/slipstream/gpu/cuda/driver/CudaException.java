package dev.slipstream.gpu.cuda.driver;

import java.util.Set;

/** A failure of the driver or of cuBLAS. The message names what was being done, and the call. */
public final class CudaException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private static final Set<Integer> STICKY =
      Set.of(
          DriverApi.CUDA_ERROR_CONTAINED,
          DriverApi.CUDA_ERROR_ILLEGAL_ADDRESS,
          DriverApi.CUDA_ERROR_LAUNCH_TIMEOUT,
          DriverApi.CUDA_ERROR_ASSERT,
          DriverApi.CUDA_ERROR_HARDWARE_STACK_ERROR,
          DriverApi.CUDA_ERROR_ILLEGAL_INSTRUCTION,
          DriverApi.CUDA_ERROR_MISALIGNED_ADDRESS,
          DriverApi.CUDA_ERROR_INVALID_ADDRESS_SPACE,
          DriverApi.CUDA_ERROR_INVALID_PC,
          DriverApi.CUDA_ERROR_LAUNCH_FAILED,
          DriverApi.CUDA_ERROR_TENSOR_MEMORY_LEAK,
          DriverApi.CUDA_ERROR_MPS_CLIENT_TERMINATED,
          DriverApi.CUDA_ERROR_EXTERNAL_DEVICE);
  private static final Set<Integer> TOO_OLD =
      Set.of(
          DriverApi.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
          DriverApi.CUDA_ERROR_NO_BINARY_FOR_GPU,
          DriverApi.CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
          DriverApi.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
          DriverApi.CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);

  private final int code;

  public CudaException(int code, String message) {
    super(message);
    this.code = code;
  }

  /** The {@code CUresult}, or the nearest one where it was not the driver that failed. */
  public int code() {
    return code;
  }

  public boolean isOutOfMemory() {
    return code == DriverApi.CUDA_ERROR_OUT_OF_MEMORY;
  }

  /** Whether every later call fails too, so that only a new process can use the GPU again. */
  public boolean isSticky() {
    return isSticky(code);
  }

  public static boolean isSticky(int code) {
    return STICKY.contains(code);
  }

  public boolean isOldDriverOrCard() {
    return TOO_OLD.contains(code);
  }
}
