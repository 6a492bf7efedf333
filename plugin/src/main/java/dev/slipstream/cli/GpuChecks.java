package dev.slipstream.cli;

import dev.slipstream.gpu.compiler.OnnxProgram;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.CudaDriver;
import dev.slipstream.gpu.cuda.ModuleImageCheck;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.nvrtc.RuntimeCompiler;
import java.util.List;
import java.util.Optional;

/** The checks of NVIDIA's driver, the cards, and the libraries that are used where present. */
final class GpuChecks {
  static final String GPUS = "GPUs";

  private GpuChecks() {}

  static List<DoctorFinding> run(ProcAndSysFiles host) {
    CudaDriver cuda;
    List<CudaDevice> devices;
    try {
      cuda = CudaDriver.load();
      devices = cuda.devices();
    } catch (CudaException | LinkageError e) {
      boolean hasCard = host.names("dev").stream().anyMatch(name -> name.matches("nvidia\\d+"));
      return List.of(
          DoctorFinding.of(
              "CUDA driver",
              hasCard ? DoctorFinding.Severity.PROBLEM : DoctorFinding.Severity.ABSENT,
              "models run on the CPU: " + e.getMessage(),
              "For a GPU, install NVIDIA's driver, 550 or later. A container needs NVIDIA's runtime."));
    }
    return List.of(
        DoctorFinding.ok("CUDA driver", cuda.toString()),
        gpus(devices, cuda.version(), OnnxProgram.kernels()),
        library(
            "cuBLAS",
            CublasHandle.whyUnavailable(),
            "For faster matrix products, install cuBLAS 12 or 13, as pip install nvidia-cublas-cu12 does."),
        library(
            "NVRTC",
            RuntimeCompiler.whyUnavailable(),
            "Install NVRTC 12 or 13 to run kernels given as source."));
  }

  static DoctorFinding gpus(List<CudaDevice> devices, int driver, Optional<byte[]> kernels) {
    List<String> lines = devices.stream().map(GpuChecks::describe).toList();
    long fit =
        devices.stream()
            .filter(device -> device.computeCapability() >= OnnxProgram.OLDEST_CARD)
            .count();
    if (fit == 0) {
      String why = "none of compute capability 7.5 or later, so models run on the CPU";
      String fix = "Use a T4 or a later card, and see that CUDA_VISIBLE_DEVICES does not hide it.";
      return DoctorFinding.problem(GPUS, why, fix).with(lines);
    }
    if (kernels.isEmpty()) {
      String why = "this jar was built without nvcc, so models run on the CPU";
      String fix = "Use a release's jar, or build one with nvcc on the PATH.";
      return DoctorFinding.problem(GPUS, why, fix).with(lines);
    }
    int needed = ModuleImageCheck.oldestDriverFor(kernels.get());
    if (driver < needed) {
      String why =
          "this jar's kernels need a driver for CUDA %s, and this one is for %s, so models run on the CPU"
              .formatted(CudaDriver.describe(needed), CudaDriver.describe(driver));
      String fix = "Use a release's jar, or install a newer driver.";
      return DoctorFinding.problem(GPUS, why, fix).with(lines);
    }
    return DoctorFinding.ok(GPUS, fit + " usable").with(lines);
  }

  private static String describe(CudaDevice device) {
    int capability = device.computeCapability();
    String memory = ProcAndSysFiles.size(device.memoryBytes());
    return "%d: %s, compute capability %d.%d, %s, %s"
        .formatted(
            device.ordinal(),
            device.name(),
            capability / 10,
            capability % 10,
            memory,
            device.uuid());
  }

  private static DoctorFinding library(String name, Optional<String> whyUnavailable, String fix) {
    return whyUnavailable
        .map(why -> DoctorFinding.of(name, DoctorFinding.Severity.ABSENT, why, fix))
        .orElseGet(() -> DoctorFinding.ok(name, "found"));
  }
}
