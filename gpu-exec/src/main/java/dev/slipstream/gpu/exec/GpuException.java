package dev.slipstream.gpu.exec;

import dev.slipstream.gpu.cuda.CudaException;
import dev.slipstream.gpu.tensor.Tally;
import org.jspecify.annotations.Nullable;

/** The GPU could not run a batch that the CPU may well run. */
final class GpuException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Tally.CpuReason reason;

  GpuException(Tally.CpuReason reason, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.reason = reason;
  }

  GpuException(Tally.CpuReason reason, String message) {
    this(reason, message, null);
  }

  static GpuException of(CudaException cause) {
    return new GpuException(
        cause.isOutOfMemory() ? Tally.CpuReason.OUT_OF_GPU_MEMORY : Tally.CpuReason.GPU_FAILURE,
        (cause.isOldDriverOrCard() ? "the NVIDIA driver or the card is too old: " : "")
            + cause.getMessage(),
        cause);
  }

  Tally.CpuReason reason() {
    return reason;
  }

  boolean isSticky() {
    return getCause() instanceof CudaException cause && cause.isSticky();
  }
}
