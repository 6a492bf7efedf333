package dev.slipstream.gpu.cuda.driver;

import com.sun.jna.Callback;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import org.jspecify.annotations.Nullable;

/**
 * The calls of libcuda, on a 64-bit host. Versions are explicit, because a bare name resolves to
 * the oldest ABI. Constants are named as in cuda.h, which a test holds them to.
 */
public final class DriverApi {
  public static final int CUDA_SUCCESS = 0;
  public static final int CUDA_ERROR_INVALID_VALUE = 1;
  public static final int CUDA_ERROR_OUT_OF_MEMORY = 2;
  public static final int CUDA_ERROR_DEINITIALIZED = 4;
  public static final int CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER = 36;
  public static final int CUDA_ERROR_NO_DEVICE = 100;
  public static final int CUDA_ERROR_INVALID_IMAGE = 200;
  public static final int CUDA_ERROR_NO_BINARY_FOR_GPU = 209;
  static final int CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222;
  static final int CUDA_ERROR_CONTAINED = 226;
  public static final int CUDA_ERROR_SHARED_OBJECT_INIT_FAILED = 303;
  static final int CUDA_ERROR_NOT_READY = 600;
  static final int CUDA_ERROR_ILLEGAL_ADDRESS = 700;
  static final int CUDA_ERROR_LAUNCH_TIMEOUT = 702;
  static final int CUDA_ERROR_ASSERT = 710;
  static final int CUDA_ERROR_HARDWARE_STACK_ERROR = 714;
  static final int CUDA_ERROR_ILLEGAL_INSTRUCTION = 715;
  static final int CUDA_ERROR_MISALIGNED_ADDRESS = 716;
  static final int CUDA_ERROR_INVALID_ADDRESS_SPACE = 717;
  static final int CUDA_ERROR_INVALID_PC = 718;
  static final int CUDA_ERROR_LAUNCH_FAILED = 719;
  static final int CUDA_ERROR_TENSOR_MEMORY_LEAK = 721;
  static final int CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803;
  static final int CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804;
  static final int CUDA_ERROR_MPS_CLIENT_TERMINATED = 810;
  public static final int CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE = 910;
  static final int CUDA_ERROR_EXTERNAL_DEVICE = 911;
  public static final int CUDA_ERROR_UNKNOWN = 999;

  public static final int CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
  public static final int CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
  public static final int CU_CTX_SCHED_MASK = 7;
  public static final int CU_CTX_SCHED_BLOCKING_SYNC = 4;
  public static final int CU_STREAM_NON_BLOCKING = 1;
  public static final int CU_EVENT_DEFAULT = 0;
  public static final int CU_EVENT_RECORD_DEFAULT = 0;
  public static final int CU_EVENT_RECORD_EXTERNAL = 1;
  public static final int CU_EVENT_WAIT_DEFAULT = 0;
  public static final int CU_EVENT_WAIT_EXTERNAL = 1;
  public static final int CU_JIT_ERROR_LOG_BUFFER = 5;
  public static final int CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6;
  public static final int CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
  public static final int CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE = 1;

  /** A {@code CUhostFn}. */
  public interface HostCallback extends Callback {
    void invoke(long userData);
  }

  private DriverApi() {}

  /** Throws unless the status is success. {@code doing} reads as in "cannot DOING". */
  public static void check(int status, String call, String doing) {
    if (status != CUDA_SUCCESS) {
      throw failure(status, call, doing, "");
    }
  }

  public static CudaException failure(int status, String call, String doing, String detail) {
    long[] name = new long[1];
    long[] meaning = new long[1];
    String words =
        cuGetErrorName(status, name) == CUDA_SUCCESS
                && cuGetErrorString(status, meaning) == CUDA_SUCCESS
            ? new Pointer(name[0]).getString(0) + ", " + new Pointer(meaning[0]).getString(0)
            : "unknown to this driver";
    String message = "cannot " + doing + ": " + call + " answered " + status + " (" + words + ")";
    return new CudaException(status, detail.isBlank() ? message : message + ": " + detail.strip());
  }

  /** Reads the status of a query. */
  public static boolean isReady(int status, String call, String doing) {
    if (status == CUDA_ERROR_NOT_READY) {
      return false;
    }
    check(status, call, doing);
    return true;
  }

  public static String text(byte[] nulTerminated) {
    return Native.toString(nulTerminated, "UTF-8");
  }

  public static native int cuInit(int flags);

  public static native int cuDriverGetVersion(int[] version);

  static native int cuGetErrorName(int status, long[] name);

  static native int cuGetErrorString(int status, long[] meaning);

  public static native int cuDeviceGetCount(int[] count);

  public static native int cuDeviceGet(int[] device, int ordinal);

  public static native int cuDeviceGetName(byte[] name, int length, int device);

  public static native int cuDeviceGetUuidV2(byte[] uuid, int device);

  public static native int cuDeviceGetAttribute(int[] value, int attribute, int device);

  public static native int cuDeviceTotalMemV2(long[] bytes, int device);

  public static native int cuDevicePrimaryCtxGetState(int device, int[] flags, int[] active);

  public static native int cuDevicePrimaryCtxSetFlagsV2(int device, int flags);

  public static native int cuDevicePrimaryCtxRetain(long[] context, int device);

  public static native int cuDevicePrimaryCtxReleaseV2(int device);

  public static native int cuCtxSetCurrent(long context);

  public static native int cuCtxSynchronize();

  public static native int cuMemGetInfoV2(long[] free, long[] total);

  public static native int cuMemAllocV2(long[] address, long bytes);

  public static native int cuMemFreeV2(long address);

  public static native int cuMemHostAlloc(long[] address, long bytes, int flags);

  public static native int cuMemFreeHost(long address);

  public static native int cuMemcpyHtoDAsyncV2(long to, long from, long bytes, long stream);

  public static native int cuMemcpyDtoHAsyncV2(long to, long from, long bytes, long stream);

  public static native int cuMemcpyDtoDAsyncV2(long to, long from, long bytes, long stream);

  public static native int cuMemsetD8Async(long to, byte value, long bytes, long stream);

  public static native int cuStreamCreate(long[] stream, int flags);

  public static native int cuStreamDestroyV2(long stream);

  public static native int cuStreamSynchronize(long stream);

  public static native int cuStreamQuery(long stream);

  public static native int cuStreamWaitEvent(long stream, long event, int flags);

  public static native int cuStreamBeginCaptureV2(long stream, int mode);

  public static native int cuStreamEndCapture(long stream, long[] graph);

  public static native int cuStreamIsCapturing(long stream, int[] status);

  public static native int cuEventCreate(long[] event, int flags);

  public static native int cuEventDestroyV2(long event);

  public static native int cuEventRecordWithFlags(long event, long stream, int flags);

  public static native int cuEventQuery(long event);

  public static native int cuEventSynchronize(long event);

  public static native int cuEventElapsedTime(float[] milliseconds, long start, long end);

  public static native int cuModuleLoadDataEx(
      long[] module, byte[] image, int optionCount, int[] options, long[] values);

  public static native int cuModuleUnload(long module);

  public static native int cuModuleGetFunction(long[] function, long module, String name);

  public static native int cuFuncGetParamInfo(
      long function, long index, long[] offset, long[] bytes);

  public static native int cuFuncGetAttribute(int[] value, int attribute, long function);

  public static native int cuFuncSetAttribute(long function, int attribute, int value);

  public static native int cuLaunchKernel(
      long function,
      int gridX,
      int gridY,
      int gridZ,
      int blockX,
      int blockY,
      int blockZ,
      int sharedBytes,
      long stream,
      Pointer parameters,
      long extra);

  public static native int cuLaunchHostFunc(long stream, HostCallback function, long userData);

  public static native int cuGraphCreate(long[] graph, int flags);

  public static native int cuGraphDestroy(long graph);

  public static native int cuGraphAddEmptyNode(
      long[] node, long graph, long @Nullable [] dependencies, long count);

  public static native int cuGraphAddChildGraphNode(
      long[] node, long graph, long @Nullable [] dependencies, long count, long child);

  public static native int cuGraphGetNodes(long graph, long @Nullable [] nodes, long[] count);

  public static native int cuGraphGetEdgesV2(
      long graph,
      long @Nullable [] from,
      long @Nullable [] to,
      byte @Nullable [] edgeData,
      long[] count);

  public static native int cuGraphNodeGetType(long node, int[] type);

  public static native int cuGraphDebugDotPrint(long graph, String path, int flags);

  public static native int cuGraphInstantiateWithParams(
      long[] executable, long graph, Pointer parameters);

  public static native int cuGraphExecGetFlags(long executable, long[] flags);

  public static native int cuGraphUpload(long executable, long stream);

  public static native int cuGraphLaunch(long executable, long stream);

  public static native int cuGraphExecUpdateV2(long executable, long graph, Pointer resultInfo);

  public static native int cuGraphExecDestroy(long executable);
}
