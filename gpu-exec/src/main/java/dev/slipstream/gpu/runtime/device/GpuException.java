package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;

/** The GPU could not run a batch that the CPU may well run. */
public final class GpuException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final CpuReason reason;

  public GpuException(CpuReason reason, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.reason = reason;
  }

  public GpuException(CpuReason reason, String message) {
    this(reason, message, null);
  }

  public static GpuException of(CudaException cause) {
    return new GpuException(
        cause.isOutOfMemory() ? CpuReason.OUT_OF_GPU_MEMORY : CpuReason.GPU_FAILURE,
        (cause.isOldDriverOrCard() ? "the NVIDIA driver or the card is too old: " : "")
            + cause.getMessage(),
        cause);
  }

  public CpuReason reason() {
    return reason;
  }

  /** Says that the work turns to the CPU. That there is no GPU to use is no fault. */
  public void logTurnToCpu(Logger log, Object work) {
    if (reason == CpuReason.GPU_OFF || reason == CpuReason.NO_GPU) {
      log.info("Running {} on the CPU: {}", work, getMessage());
    } else {
      log.warn("Running {} on the CPU: {}", work, getMessage());
    }
  }

  public boolean isSticky() {
    return getCause() instanceof CudaException cause && cause.isSticky();
  }
}
