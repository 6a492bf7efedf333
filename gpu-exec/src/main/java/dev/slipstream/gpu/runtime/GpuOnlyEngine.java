package dev.slipstream.gpu.runtime;

import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
import java.util.function.Supplier;

/** Fails the task when the GPU fails, for work that may not run on the CPU. */
final class GpuOnlyEngine implements InferenceEngine {
  private final InferenceEngine gpu;
  private final String demand;
  private final Runnable onStickyError;

  /** The {@code demand} starts each error's message: it says what needs a GPU, and why. */
  GpuOnlyEngine(InferenceEngine gpu, String demand, Runnable onStickyError) {
    this.gpu = gpu;
    this.demand = demand;
    this.onStickyError = onStickyError;
  }

  @Override
  public Pending submit(List<Tensor> inputs, EngineMetrics metrics) {
    Pending pending = orFail(() -> gpu.submit(inputs, metrics));
    return new Pending() {
      @Override
      public List<Tensor> get() {
        return orFail(pending::get);
      }

      @Override
      public void close() {
        pending.close();
      }
    };
  }

  @Override
  public void close() {
    gpu.close();
  }

  private <T> T orFail(Supplier<T> call) {
    try {
      return call.get();
    } catch (GpuException e) {
      if (e.isSticky()) {
        onStickyError.run();
      }
      throw new IllegalStateException(demand + ": " + e.getMessage(), e.getCause());
    }
  }
}
