package dev.slipstream.search;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.gpu.runtime.device.GpuException;
import dev.slipstream.model.cpu.CpuSession;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The engines of one task's searches. After one has failed, the task does without it, and the log
 * says why: the CPU stands in for the GPU, and ranking every pair for the CPU's product.
 */
public final class SearchEngines implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(SearchEngines.class);
  private static final String NAME = "a nearest-neighbour join";
  private static final ModelSignature GPU_SIGNATURE = ProductModels.bestGroupsSignature();

  private final EngineRegistry registry;
  private final List<String> taskAddresses;
  private final SearchListener listener;
  private @Nullable CpuSession cpu;
  private boolean gpuFailed;
  private boolean cpuFailed;

  public SearchEngines(
      EngineRegistry registry, List<String> taskAddresses, SearchListener listener) {
    this.registry = registry;
    this.taskAddresses = taskAddresses;
    this.listener = listener;
  }

  SearchListener listener() {
    return listener;
  }

  boolean mayUseGpu() {
    return !gpuFailed;
  }

  /** Asks for the model only once a GPU is found. */
  InferenceEngine openOnGpu(Supplier<byte[]> model) {
    return registry.onGpuForOneTask(NAME, GPU_SIGNATURE, model, taskAddresses);
  }

  /** Null if the GPU fails. */
  @Nullable List<Tensor> runOnGpu(InferenceEngine model, Tensor queries, int items) {
    listener.checkCancelled();
    try (InferenceEngine.Pending pending = model.submit(List.of(queries), this::countGraphs)) {
      List<Tensor> outputs = pending.get();
      listener.add(SearchListener.SearchCount.GPU_PAIRS, (long) queries.rows() * items);
      return outputs;
    } catch (GpuException e) {
      gpuFailed = true;
      e.logTurnToCpu(LOG, NAME);
      return null;
    }
  }

  private void countGraphs(EngineMetrics.Stat stat, long amount) {
    switch (stat) {
      case CAPTURES -> listener.add(SearchListener.SearchCount.CAPTURES, amount);
      case REPLAYS -> listener.add(SearchListener.SearchCount.REPLAYS, amount);
      default -> {}
    }
  }

  /**
   * Lends the reader a row of bounds for each query. False if ONNX Runtime does not load, or has no
   * memory.
   */
  boolean multiplyOnCpu(Tensor queries, Tensor items, Consumer<FloatBuffer> reader) {
    listener.checkCancelled();
    if (cpuFailed) {
      return false;
    }
    try {
      if (cpu == null) {
        cpu = registry.onCpuForOneTask("nearest-neighbours", ProductModels.allBounds());
      }
      cpu.runInPlace(List.of(queries, items), reader);
      listener.add(SearchListener.SearchCount.CPU_PAIRS, (long) queries.rows() * items.rows());
      return true;
    } catch (IOException | MemoryBudget.ExceededException e) {
      cpuFailed = true;
      LOG.warn("Ranking every pair of {}, which is slow: {}", NAME, e.getMessage());
      return false;
    }
  }

  @Override
  public void close() {
    if (cpu != null) {
      cpu.close();
    }
  }
}
