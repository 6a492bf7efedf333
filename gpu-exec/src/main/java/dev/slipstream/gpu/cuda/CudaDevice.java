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
    long[] context = new long[1];
    int status = DriverApi.cuDevicePrimaryCtxRetain(context, handle(ordinal));
    DriverApi.check(status, "cuDevicePrimaryCtxRetain", "open device " + ordinal);
    return new CudaContext(this, context[0]);
  }

  static int handle(int ordinal) {
    int[] device = new int[1];
    DriverApi.check(
        DriverApi.cuDeviceGet(device, ordinal), "cuDeviceGet", "find device " + ordinal);
    return device[0];
  }
}
