package dev.slipstream.cli;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.cuda.Cuda;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.cublas.Blas;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import java.util.List;
import java.util.Optional;

/** The checks of NVIDIA's driver, the cards, and the libraries that are used where present. */
final class GpuChecks {
  static final String GPUS = "GPUs";

  private GpuChecks() {}

  static List<Finding> run(HostFiles host) {
    Cuda cuda;
    List<CudaDevice> devices;
    try {
      cuda = Cuda.load();
      devices = cuda.devices();
    } catch (CudaException | LinkageError e) {
      boolean hasCard = host.names("dev").stream().anyMatch(name -> name.matches("nvidia\\d+"));
      return List.of(
          Finding.of(
              "CUDA driver",
              hasCard ? Finding.Status.PROBLEM : Finding.Status.ABSENT,
              "models run on the CPU: " + e.getMessage(),
              "For a GPU, install NVIDIA's driver, 550 or later. A container needs NVIDIA's runtime."));
    }
    return List.of(
        Finding.ok("CUDA driver", cuda.toString()),
        gpus(devices),
        library(
            "cuBLAS", Blas.whyUnavailable(), "Install cuBLAS 12 or 13 for faster matrix products."),
        library(
            "NVRTC",
            RuntimeCompiler.whyUnavailable(),
            "Install NVRTC 12 or 13 to run kernels given as source."));
  }

  static Finding gpus(List<CudaDevice> devices) {
    List<String> lines =
        devices.stream()
            .map(
                device ->
                    "%d: %s, compute capability %d.%d, %s, %s"
                        .formatted(
                            device.ordinal(),
                            device.name(),
                            device.computeCapability() / 10,
                            device.computeCapability() % 10,
                            HostFiles.size(device.memoryBytes()),
                            device.uuid()))
            .toList();
    long fit =
        devices.stream()
            .filter(device -> device.computeCapability() >= OnnxProgram.OLDEST_CARD)
            .count();
    if (fit == 0) {
      return Finding.of(
              GPUS,
              Finding.Status.PROBLEM,
              "none of compute capability 7.5 or later, so models run on the CPU",
              "Use a T4 or a later card, and see that CUDA_VISIBLE_DEVICES does not hide it.")
          .with(lines);
    }
    if (!OnnxProgram.hasKernels()) {
      return Finding.of(
              GPUS,
              Finding.Status.PROBLEM,
              "this jar was built without nvcc, so models run on the CPU",
              "Use a release's jar, or build one with nvcc on the PATH.")
          .with(lines);
    }
    return Finding.ok(GPUS, fit + " usable").with(lines);
  }

  private static Finding library(String name, Optional<String> whyUnavailable, String fix) {
    return whyUnavailable
        .map(why -> Finding.of(name, Finding.Status.ABSENT, why, fix))
        .orElseGet(() -> Finding.ok(name, "found"));
  }
}
