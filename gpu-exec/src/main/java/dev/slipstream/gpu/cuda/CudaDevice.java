package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.DriverApi;

/**
 * A GPU that this process sees.
 *
 * @param uuid as nvidia-smi prints it
 * @param computeCapability 90 for 9.0
 */
public record CudaDevice(
    int ordinal, String name, String uuid, int computeCapability, long memoryBytes) {
  /** Takes a share in the device's primary context, which the first share creates. */
  public CudaContext retainContext() {
    sleepWhileWaiting();
    long[] context = new long[1];
    int status = DriverApi.cuDevicePrimaryCtxRetain(context, handle(ordinal));
    DriverApi.check(status, "cuDevicePrimaryCtxRetain", "open device " + ordinal);
    return new CudaContext(this, context[0]);
  }

  /** By default a wait spins a core. A choice that another library has made stays. */
  private void sleepWhileWaiting() {
    String doing = "open device " + ordinal;
    int[] flags = new int[1];
    int status = DriverApi.cuDevicePrimaryCtxGetState(handle(ordinal), flags, new int[1]);
    DriverApi.check(status, "cuDevicePrimaryCtxGetState", doing);
    if ((flags[0] & DriverApi.CU_CTX_SCHED_MASK) == 0) {
      int blocking = flags[0] | DriverApi.CU_CTX_SCHED_BLOCKING_SYNC;
      status = DriverApi.cuDevicePrimaryCtxSetFlagsV2(handle(ordinal), blocking);
      DriverApi.check(status, "cuDevicePrimaryCtxSetFlags", doing);
    }
  }

  static int handle(int ordinal) {
    int[] device = new int[1];
    DriverApi.check(
        DriverApi.cuDeviceGet(device, ordinal), "cuDeviceGet", "find device " + ordinal);
    return device[0];
  }
}
