package dev.slipstream.gpu.cuda.cublas;

import dev.slipstream.gpu.cuda.CaptureLock;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.CudaDriver;
import dev.slipstream.gpu.cuda.CudaResource;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.gpu.cuda.driver.NvidiaLibraries;
import java.util.List;
import java.util.Optional;

/**
 * Matrix products by cuBLAS on one stream, in fp16 or in full fp32: never TF32. One thread at a
 * time.
 */
public final class CublasHandle implements AutoCloseable {
  /** The system property that names cuBLAS's file. */
  public static final String LIBRARY_PROPERTY = "slipstream.cublas.library";

  private static final int HOPPER = 90;

  private final CudaStream stream;
  private final DeviceMemory workspace;
  private long handle;

  private static final class LoadedCublas {
    static final Optional<String> FAILURE =
        NvidiaLibraries.bind(CublasApi.class, LIBRARY_PROPERTY, candidates());

    /** A cuBLAS belongs to NVIDIA's driver, so a stand-in for that has to bring its own. */
    private static List<String> candidates() {
      String driver = System.getProperty(CudaDriver.LIBRARY_PROPERTY, "");
      return driver.isEmpty() || driver.contains("libcuda.so")
          ? CudaDriver.placesOf("cublas")
          : List.of(driver);
    }
  }

  private CublasHandle(CudaStream stream, DeviceMemory workspace) {
    this.stream = stream;
    this.workspace = workspace;
  }

  /** Why {@link #open} cannot work here; empty if cuBLAS is installed and suits the driver. */
  public static Optional<String> whyUnavailable() {
    if (LoadedCublas.FAILURE.isPresent()) {
      return LoadedCublas.FAILURE.map(cause -> "cannot load cuBLAS: " + cause);
    }
    int[] major = new int[1];
    int status = CublasApi.cublasGetProperty(CublasApi.MAJOR_VERSION, major);
    if (status != CublasApi.CUBLAS_STATUS_SUCCESS) {
      return Optional.of("cuBLAS does not start: cublasGetProperty answered " + status);
    }
    CudaDriver driver = CudaDriver.load();
    return major[0] > driver.version() / 1000
        ? Optional.of("cuBLAS " + major[0] + " is too new for a driver of " + driver)
        : Optional.empty();
  }

  /** The device memory that each instance allocates, as NVIDIA advises it. */
  public static long workspaceBytes(CudaDevice device) {
    return (device.computeCapability() >= HOPPER ? 32L : 4L) << 20;
  }

  /** Opens a handle with a workspace of its own. Close it before the stream. */
  public static CublasHandle open(CudaStream stream) {
    Optional<String> obstacle = whyUnavailable();
    if (obstacle.isPresent()) {
      throw new CudaException(DriverApi.CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, obstacle.get());
    }
    long bytes = workspaceBytes(stream.context.device());
    CublasHandle blas = new CublasHandle(stream, stream.context.allocate(bytes));
    try {
      blas.start();
      return blas;
    } catch (RuntimeException e) {
      blas.close();
      throw e;
    }
  }

  private void start() {
    String doing = "start cuBLAS";
    long[] created = new long[1];
    long queue = stream.enter();
    int status = CaptureLock.betweenCaptures(() -> CublasApi.cublasCreateV2(created));
    CublasApi.check(status, "cublasCreate", doing);
    handle = created[0];
    // Without this, a product that is split along k may add its parts in fp16.
    status =
        CublasApi.cublasSetMathMode(
            handle, CublasApi.CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    CublasApi.check(status, "cublasSetMathMode", doing);
    // In this order: setting the stream forgets the workspace, and each graph then allocates one.
    CublasApi.check(CublasApi.cublasSetStreamV2(handle, queue), "cublasSetStream", doing);
    status = CublasApi.cublasSetWorkspaceV2(handle, workspace.address(), workspace.size());
    CublasApi.check(status, "cublasSetWorkspace", doing);
  }

  /** Row-major, at device addresses: {@code c[m, n] = alpha * op(a)[m, k] * op(b)[k, n]}. */
  public void multiply(
      long a,
      boolean transposeA,
      long b,
      boolean transposeB,
      long c,
      int m,
      int n,
      int k,
      float alpha) {
    enter();
    // cuBLAS is column-major, and so sees each matrix transposed: it computes c' = b' * a'.
    int status =
        CublasApi.cublasSgemmV2(
            handle,
            transposeB ? CublasApi.CUBLAS_OP_T : CublasApi.CUBLAS_OP_N,
            transposeA ? CublasApi.CUBLAS_OP_T : CublasApi.CUBLAS_OP_N,
            n,
            m,
            k,
            new float[] {alpha},
            b,
            Math.max(1, transposeB ? k : n),
            a,
            Math.max(1, transposeA ? m : k),
            new float[] {0},
            c,
            Math.max(1, n));
    check(status, "cublasSgemm", m, n, k);
  }

  /** Row-major fp16, summed in fp32: {@code c[m, n] = alpha * a[m, k] * transpose(b[n, k])}. */
  public void multiplyHalves(
      long a, long b, long c, boolean halfResult, int m, int n, int k, float alpha) {
    enter();
    int status =
        CublasApi.cublasGemmEx(
            handle,
            CublasApi.CUBLAS_OP_T,
            CublasApi.CUBLAS_OP_N,
            n,
            m,
            k,
            new float[] {alpha},
            b,
            CublasApi.CUDA_R_16F,
            k,
            a,
            CublasApi.CUDA_R_16F,
            k,
            new float[] {0},
            c,
            halfResult ? CublasApi.CUDA_R_16F : CublasApi.CUDA_R_32F,
            n,
            CublasApi.CUBLAS_COMPUTE_32F,
            CublasApi.CUBLAS_GEMM_DEFAULT);
    check(status, "cublasGemmEx", m, n, k);
  }

  private void enter() {
    if (handle == 0) {
      throw new IllegalStateException("this cuBLAS handle is closed");
    }
    stream.enter();
  }

  private static void check(int status, String call, int m, int n, int k) {
    if (status != CublasApi.CUBLAS_STATUS_SUCCESS) {
      fail(status, call, "multiply " + m + "x" + k + " by " + k + "x" + n);
    }
  }

  /** cuBLAS has no status for a sticky error, so the driver is asked. */
  private static void fail(int status, String call, String doing) {
    int driverStatus = DriverApi.cuMemGetInfoV2(new long[1], new long[1]);
    if (CudaException.isSticky(driverStatus)) {
      DriverApi.check(driverStatus, "cuMemGetInfo", doing);
    }
    CublasApi.check(status, call, doing);
  }

  @Override
  public void close() {
    long open = handle;
    handle = 0;
    try (workspace) {
      if (open != 0) {
        CudaResource.checkRelease(stream.context.tryMakeCurrent(), "cuCtxSetCurrent");
        int status = CaptureLock.betweenCaptures(() -> CublasApi.cublasDestroyV2(open));
        if (status != CublasApi.CUBLAS_STATUS_SUCCESS) {
          fail(status, "cublasDestroy", "close cuBLAS");
        }
      }
    } catch (CudaException e) {
      if (!e.isSticky()) {
        throw e;
      }
    }
  }
}
