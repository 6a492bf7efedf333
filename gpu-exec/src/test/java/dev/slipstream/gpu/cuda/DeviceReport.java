package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import java.util.Locale;

/** The first step of bin/gpu-check: says what it runs on, and fails where there is no GPU. */
public final class DeviceReport {
  private DeviceReport() {}

  public static void main(String[] arguments) {
    try {
      CudaDriver driver = CudaDriver.load();
      CudaDevice device = driver.device(0);
      System.out.printf(
          Locale.ROOT,
          "Device: %s, compute capability %.1f, %d MiB, driver for %s%ncuBLAS: %s%nNVRTC: %s%n",
          device.name(),
          device.computeCapability() / 10.0,
          device.memoryBytes() >> 20,
          driver,
          CublasHandle.whyUnavailable().orElse("found"),
          RuntimeCompiler.whyUnavailable().orElse("found"));
    } catch (CudaException e) {
      System.err.println("There is no GPU to check: " + e.getMessage());
      System.exit(1);
    }
  }
}
