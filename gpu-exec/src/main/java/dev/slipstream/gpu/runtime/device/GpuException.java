package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.model.engine.Tally;
import org.jspecify.annotations.Nullable;

/** The GPU could not run a batch that the CPU may well run. */
public final class GpuException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Tally.CpuReason reason;

  public GpuException(Tally.CpuReason reason, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.reason = reason;
  }

  public GpuException(Tally.CpuReason reason, String message) {
    this(reason, message, null);
  }

  public static GpuException of(CudaException cause) {
    return new GpuException(
        cause.isOutOfMemory() ? Tally.CpuReason.OUT_OF_GPU_MEMORY : Tally.CpuReason.GPU_FAILURE,
        (cause.isOldDriverOrCard() ? "the NVIDIA driver or the card is too old: " : "")
            + cause.getMessage(),
        cause);
  }

  public Tally.CpuReason reason() {
    return reason;
  }

  public boolean isSticky() {
    return getCause() instanceof CudaException cause && cause.isSticky();
  }
}
