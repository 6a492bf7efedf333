package dev.slipstream.gpu.cuda;

import com.sun.jna.Pointer;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.natives.CloseableNativeMemory;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** Loaded kernels. Any number of threads may use it at once. */
public final class CudaModule extends CudaResource {
  private static final int LOG_BYTES = 8192;

  private final Map<String, CudaFunction> functions = new ConcurrentHashMap<>();

  private CudaModule(CudaContext context, long handle) {
    super(
        context,
        handle,
        "cuModuleUnload",
        module -> CaptureLock.betweenCaptures(() -> DriverApi.cuModuleUnload(module)));
  }

  static CudaModule load(CudaContext context, byte[] image) {
    ModuleImageCheck.check(image, context.device());
    long[] module = new long[1];
    byte[] terminated = Arrays.copyOf(image, image.length + 1);
    try (CloseableNativeMemory log = new CloseableNativeMemory(LOG_BYTES)) {
      log.clear(LOG_BYTES);
      int[] options = {
        DriverApi.CU_JIT_ERROR_LOG_BUFFER, DriverApi.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
      };
      long[] values = {Pointer.nativeValue(log), LOG_BYTES - 1};
      context.makeCurrent();
      IntSupplier load =
          () -> DriverApi.cuModuleLoadDataEx(module, terminated, options.length, options, values);
      int status = CaptureLock.betweenCaptures(load);
      if (status != DriverApi.CUDA_SUCCESS) {
        String doing = "load kernels on " + context.device().name();
        throw DriverApi.failure(status, "cuModuleLoadDataEx", doing, log.getString(0));
      }
    }
    return new CudaModule(context, module[0]);
  }

  /**
   * The {@code extern "C"} kernel of this name. The first time may load it, so not in a capture.
   */
  public CudaFunction function(String name) {
    return functions.computeIfAbsent(name, absent -> new CudaFunction(this, name));
  }
}
