package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.runtime.device.Launching;
import dev.slipstream.model.engine.Engine;
import dev.slipstream.model.engine.Tally;
import dev.slipstream.model.tensor.Tensor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** The executor as a task uses it, metrics included. */
final class Contender implements AutoCloseable {
  private final Engines engines;
  private final Engine engine;
  long replays;

  Contender(Path model, GpuPrecision precision, Launching launching) {
    Engines.Options options =
        new Engines.Options(GpuMode.REQUIRED, OptionalLong.empty(), 1, true, List.of(), 1);
    engines = new Engines(options, MemoryBudget.unlimited(), () -> {}, launching, System::nanoTime);
    engine = engines.forModel(new Engines.Source("benchmark", precision, () -> model), List.of());
  }

  Tensor run(List<Tensor> batch) {
    return engine
        .submit(batch, (stat, amount) -> replays += stat == Tally.Stat.REPLAYS ? amount : 0)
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
