package dev.slipstream.gpu.cuda.cublas;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;

/** The calls of libcublas. Constants are named as in its headers. */
public final class CublasApi {
  static final int CUBLAS_STATUS_SUCCESS = 0;
  static final int CUBLAS_STATUS_ALLOC_FAILED = 3;
  static final int CUBLAS_STATUS_ARCH_MISMATCH = 8;
  static final int CUBLAS_OP_N = 0;
  static final int CUBLAS_OP_T = 1;
  static final int CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16;
  static final int MAJOR_VERSION = 0;
  static final int CUDA_R_32F = 0;
  static final int CUDA_R_16F = 2;
  static final int CUBLAS_COMPUTE_32F = 68;
  static final int CUBLAS_GEMM_DEFAULT = -1;

  private CublasApi() {}

  static void check(int status, String call, String doing) {
    if (status != CUBLAS_STATUS_SUCCESS) {
      int code =
          switch (status) {
            case CUBLAS_STATUS_ALLOC_FAILED -> DriverApi.CUDA_ERROR_OUT_OF_MEMORY;
            case CUBLAS_STATUS_ARCH_MISMATCH -> DriverApi.CUDA_ERROR_NO_BINARY_FOR_GPU;
            default -> DriverApi.CUDA_ERROR_UNKNOWN;
          };
      throw new CudaException(
          code,
          "cannot "
              + doing
              + ": "
              + call
              + " answered "
              + status
              + " ("
              + cublasGetStatusName(status)
              + ")");
    }
  }

  static native String cublasGetStatusName(int status);

  static native int cublasGetProperty(int property, int[] value);

  static native int cublasCreateV2(long[] handle);

  static native int cublasDestroyV2(long handle);

  static native int cublasSetStreamV2(long handle, long stream);

  static native int cublasSetWorkspaceV2(long handle, long workspace, long bytes);

  static native int cublasSetMathMode(long handle, int mode);

  static native int cublasSgemmV2(
      long handle,
      int transposeA,
      int transposeB,
      int m,
      int n,
      int k,
      float[] alpha,
      long a,
      int strideA,
      long b,
      int strideB,
      float[] beta,
      long c,
      int strideC);

  static native int cublasGemmEx(
      long handle,
      int transposeA,
      int transposeB,
      int m,
      int n,
      int k,
      float[] alpha,
      long a,
      int typeA,
      int strideA,
      long b,
      int typeB,
      int strideB,
      float[] beta,
      long c,
      int typeC,
      int strideC,
      int computeType,
      int algorithm);
}
