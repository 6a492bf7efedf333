package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.CudaDriver;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.device.DeviceMemoryEvictor;
import dev.slipstream.gpu.runtime.device.DeviceScheduler;
import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EvictingMemoryBudget;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** The executor's GPUs, found by address when a task first asks. Any thread may use it. */
final class DeviceRegistry implements AutoCloseable {
  private final EngineRegistry.Options options;
  private final EvictingMemoryBudget host;
  private final LongSupplier clockNanos;
  private final Map<Integer, DeviceScheduler> byOrdinal = new ConcurrentHashMap<>();
  private @Nullable List<CudaDevice> visible;
  private volatile @Nullable CudaException stickyError;
  private volatile boolean closed;

  DeviceRegistry(
      EngineRegistry.Options options, EvictingMemoryBudget host, LongSupplier clockNanos) {
    this.options = options;
    this.host = host;
    this.clockNanos = clockNanos;
  }

  /**
   * The devices that a task may use: its own, else one of the executor's, else the first visible.
   *
   * @throws GpuException if there is none
   */
  List<DeviceScheduler> forTask(GpuWorkload workload, List<String> taskAddresses) {
    if (options.mode() == GpuMode.OFF) {
      throw new GpuException(EngineMetrics.CpuReason.GPU_OFF, "spark.slipstream.gpu.mode is off");
    }
    if (!taskAddresses.isEmpty()) {
      return taskAddresses.stream().distinct().map(this::find).toList();
    }
    if (!options.assignedAddresses().isEmpty()) {
      return List.of(find(workload.nextOf(options.assignedAddresses())));
    }
    if (options.mayTakeVisibleDevice()) {
      return List.of(find("0"));
    }
    throw new GpuException(
        EngineMetrics.CpuReason.NO_GPU,
        "Spark assigned this executor no GPU; set spark.executor.resource.gpu.amount");
  }

  /** A sticky error ends the use of every device, because only a new process recovers from it. */
  void noteFailure(CudaException failure) {
    if (failure.isSticky() && stickyError == null) {
      stickyError = failure;
    }
  }

  void requireWorking() {
    CudaException error = stickyError;
    if (error != null) {
      throw new GpuException(
          EngineMetrics.CpuReason.GPU_FAILURE,
          "an earlier error left the GPU unusable until the executor restarts: "
              + error.getMessage(),
          error);
    }
  }

  void unload(GpuWorkload workload) {
    byOrdinal.values().forEach(gpu -> gpu.unload(workload));
    if (closed) {
      byOrdinal.values().forEach(DeviceScheduler::closeIfUnused);
    }
  }

  /** Frees the pinned buffer of one slot, an idle one if it can. False if there is no slot. */
  boolean evictSlot() {
    return DeviceMemoryEvictor.evictSlot(
        byOrdinal.values().stream().flatMap(DeviceScheduler::slots));
  }

  /** What counts against the budgets of all devices. */
  long usedBytes() {
    return byOrdinal.values().stream().mapToLong(DeviceScheduler::usedBytes).sum();
  }

  /** A device that a task still uses is released when that task's workload is unloaded. */
  @Override
  public void close() {
    closed = true;
    byOrdinal.values().forEach(DeviceScheduler::closeIfUnused);
  }

  private DeviceScheduler find(String address) {
    List<CudaDevice> devices = visible();
    List<CudaDevice> matches = devices.stream().filter(device -> isAt(device, address)).toList();
    if (matches.size() != 1) {
      List<String> seen = devices.stream().map(gpu -> gpu.ordinal() + "=" + gpu.uuid()).toList();
      throw new GpuException(
          EngineMetrics.CpuReason.NO_GPU,
          "the address '%s' does not name one of the GPUs that this process sees: %s"
              .formatted(address, seen));
    }
    CudaDevice device = matches.get(0);
    return byOrdinal.computeIfAbsent(
        device.ordinal(),
        any ->
            new DeviceScheduler(
                device, options.memoryBytes(), options.slotsPerModel(), host, clockNanos));
  }

  /** As in CUDA_VISIBLE_DEVICES: an ordinal, or the start of a UUID after "GPU-" or "MIG-". */
  private static boolean isAt(CudaDevice device, String address) {
    String wanted = address.strip().toLowerCase(Locale.ROOT);
    String uuid = device.uuid().toLowerCase(Locale.ROOT);
    return wanted.equals(Integer.toString(device.ordinal()))
        || uuid.equals("gpu-" + wanted)
        || (wanted.matches("(gpu|mig)-.+") && uuid.startsWith("gpu" + wanted.substring(3)));
  }

  private synchronized List<CudaDevice> visible() {
    if (visible == null) {
      try {
        visible = CudaDriver.load().devices();
      } catch (CudaException e) {
        throw new GpuException(EngineMetrics.CpuReason.NO_GPU, String.valueOf(e.getMessage()), e);
      }
    }
    return visible;
  }
}
