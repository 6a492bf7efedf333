package dev.slipstream.gpu.runtime;

import dev.slipstream.gpu.runtime.bucket.Workload;
import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.engine.Tally;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a task's batches on the GPU until that fails. From then on it runs them on the CPU, the
 * failed one included, and says why. The next task tries the GPU again.
 */
final class FallbackEngine implements Engine {
  private static final Logger LOG = LoggerFactory.getLogger(FallbackEngine.class);

  private final Workload workload;
  private final Engine gpu;
  private final Engine cpu;
  private volatile Tally.@Nullable CpuReason reason;

  /** Owns {@code gpu}, and only borrows {@code cpu}. */
  FallbackEngine(Workload workload, Engine gpu, Engine cpu) {
    this.workload = workload;
    this.gpu = gpu;
    this.cpu = cpu;
  }

  @Override
  public Pending submit(List<Tensor> inputs, Tally tally) {
    Tally.CpuReason known = reason;
    if (known != null) {
      return onCpu(inputs, tally, known);
    }
    try {
      return new Rerunnable(gpu.submit(inputs, tally), inputs, tally);
    } catch (GpuException e) {
      return onCpu(inputs, tally, leaveGpu(e, tally));
    }
  }

  @Override
  public void close() {
    gpu.close();
  }

  private Tally.CpuReason leaveGpu(GpuException failure, Tally tally) {
    tally.leftGpu(workload + ": " + failure.getMessage());
    Tally.CpuReason cause = failure.reason();
    reason = cause;
    if (workload.isNews(cause)) {
      if (cause == Tally.CpuReason.GPU_OFF || cause == Tally.CpuReason.NO_GPU) {
        LOG.info("Running {} on the CPU: {}", workload, failure.getMessage());
      } else {
        LOG.warn("Running {} on the CPU: {}", workload, failure.getMessage());
      }
    }
    return cause;
  }

  private Pending onCpu(List<Tensor> inputs, Tally tally, Tally.CpuReason cause) {
    Pending pending = cpu.submit(inputs, tally);
    tally.ranOnCpu(cause, inputs.get(0).rows());
    return pending;
  }

  private final class Rerunnable implements Pending {
    private final List<Tensor> inputs;
    private final Tally tally;
    private Pending current;

    Rerunnable(Pending onGpu, List<Tensor> inputs, Tally tally) {
      this.current = onGpu;
      this.inputs = inputs;
      this.tally = tally;
    }

    @Override
    public List<Tensor> get() {
      try {
        return current.get();
      } catch (GpuException e) {
        current = onCpu(inputs, tally, leaveGpu(e, tally));
        return current.get();
      }
    }

    @Override
    public void close() {
      current.close();
    }
  }
}
