package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** The executor as a task uses it, metrics included. */
final class BenchmarkedEngine implements AutoCloseable {
  private final EngineRegistry engines;
  private final InferenceEngine engine;
  long replays;

  BenchmarkedEngine(Path model, GpuPrecision precision, LaunchMode launchMode) {
    EngineRegistry.Options options =
        new EngineRegistry.Options(GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), 1);
    engines =
        new EngineRegistry(
            options, MemoryBudget.unlimited(), () -> {}, launchMode, System::nanoTime);
    engine =
        engines.forModel(
            new EngineRegistry.ModelSource("benchmark", precision, () -> model), List.of());
  }

  Tensor run(List<Tensor> batch) {
    return engine
        .submit(batch, (stat, amount) -> replays += stat == EngineMetrics.Stat.REPLAYS ? amount : 0)
        .get()
        .get(0);
  }

  /** The time of each run, of at least one. */
  List<Long> time(List<Tensor> batch, Duration duration) {
    List<Long> nanos = new ArrayList<>();
    long end = System.nanoTime() + duration.toNanos();
    do {
      long start = System.nanoTime();
      run(batch);
      nanos.add(System.nanoTime() - start);
    } while (System.nanoTime() < end);
    return nanos;
  }

  @Override
  public void close() {
    try (engines) {
      engine.close();
    }
  }
}
