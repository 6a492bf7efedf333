package dev.slipstream.gpu.runtime;

import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a task's batches on the GPU until that fails. From then on it runs them on the CPU, the
 * failed one included, and says why. The next task tries the GPU again.
 */
final class FallbackEngine implements InferenceEngine {
  private static final Logger LOG = LoggerFactory.getLogger(FallbackEngine.class);

  private final GpuWorkload workload;
  private final InferenceEngine gpu;
  private final InferenceEngine cpu;
  private volatile EngineMetrics.@Nullable CpuReason reason;

  /** Owns {@code gpu}, and only borrows {@code cpu}. */
  FallbackEngine(GpuWorkload workload, InferenceEngine gpu, InferenceEngine cpu) {
    this.workload = workload;
    this.gpu = gpu;
    this.cpu = cpu;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    EngineMetrics.CpuReason known = reason;
    if (known != null) {
      return onCpu(inputs, metrics, known);
    }
    try {
      return new Rerunnable(gpu.submit(inputs, metrics), inputs, metrics);
    } catch (GpuException e) {
      return onCpu(inputs, metrics, leaveGpu(e, metrics));
    }
  }

  @Override
  public void close() {
    gpu.close();
  }

  private EngineMetrics.CpuReason leaveGpu(GpuException failure, EngineMetrics metrics) {
    metrics.leftGpu(workload + ": " + failure.getMessage());
    EngineMetrics.CpuReason cause = failure.reason();
    reason = cause;
    if (workload.isNews(cause)) {
      failure.logTurnToCpu(LOG, workload);
    }
    return cause;
  }

  private Pending onCpu(List<Tensor> inputs, EngineMetrics metrics, EngineMetrics.CpuReason cause) {
    Pending pending = cpu.submit(inputs, metrics);
    metrics.ranOnCpu(cause, inputs.get(0).rows());
    return pending;
  }

  private final class Rerunnable implements Pending {
    private final List<Tensor> inputs;
    private final EngineMetrics metrics;
    private Pending current;

    Rerunnable(Pending onGpu, List<Tensor> inputs, EngineMetrics metrics) {
      this.current = onGpu;
      this.inputs = inputs;
      this.metrics = metrics;
    }

    @Override
    public List<Tensor> get() {
      try {
        return current.get();
      } catch (GpuException e) {
        current = onCpu(inputs, metrics, leaveGpu(e, metrics));
        return current.get();
      }
    }

    @Override
    public void close() {
      current.close();
    }
  }
}
