package dev.slipstream.gpu.cuda.driver;

import java.util.Set;

/** A failure of the driver or of cuBLAS. The message names what was being done, and the call. */
public final class CudaException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private static final Set<Integer> STICKY =
      Set.of(
          Driver.CUDA_ERROR_CONTAINED,
          Driver.CUDA_ERROR_ILLEGAL_ADDRESS,
          Driver.CUDA_ERROR_LAUNCH_TIMEOUT,
          Driver.CUDA_ERROR_ASSERT,
          Driver.CUDA_ERROR_HARDWARE_STACK_ERROR,
          Driver.CUDA_ERROR_ILLEGAL_INSTRUCTION,
          Driver.CUDA_ERROR_MISALIGNED_ADDRESS,
          Driver.CUDA_ERROR_INVALID_ADDRESS_SPACE,
          Driver.CUDA_ERROR_INVALID_PC,
          Driver.CUDA_ERROR_LAUNCH_FAILED,
          Driver.CUDA_ERROR_TENSOR_MEMORY_LEAK,
          Driver.CUDA_ERROR_MPS_CLIENT_TERMINATED,
          Driver.CUDA_ERROR_EXTERNAL_DEVICE);
  private static final Set<Integer> TOO_OLD =
      Set.of(
          Driver.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
          Driver.CUDA_ERROR_NO_BINARY_FOR_GPU,
          Driver.CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
          Driver.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
          Driver.CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);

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
    return code == Driver.CUDA_ERROR_OUT_OF_MEMORY;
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
