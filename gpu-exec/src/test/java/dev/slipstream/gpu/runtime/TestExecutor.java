package dev.slipstream.gpu.runtime;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** The engines of one executor, with a clock that the test moves. */
final class TestExecutor implements AutoCloseable {
  static final String REMEDY = "raise the setting";

  final Counts counts = new Counts();
  final AtomicInteger stickyErrors = new AtomicInteger();
  final AtomicLong clockNanos = new AtomicLong();
  final EngineRegistry engines;

  TestExecutor(EngineRegistry.Options options, LaunchMode launchMode) {
    this(options, MemoryBudget.unlimited(), launchMode);
  }

  TestExecutor(EngineRegistry.Options options, MemoryBudget budget, LaunchMode launchMode) {
    engines =
        new EngineRegistry(
            options, budget, stickyErrors::incrementAndGet, launchMode, clockNanos::get);
  }

  static MemoryBudget budget(long bytes, boolean setByUser) {
    return new MemoryBudget(bytes, setByUser, wanted -> REMEDY);
  }

  static TestExecutor within(MemoryBudget budget, GpuMode mode) {
    return new TestExecutor(
        new EngineRegistry.Options(mode, OptionalLong.empty(), 1, true, List.of(), 2),
        budget,
        LaunchMode.REPLAY);
  }

  static TestExecutor withSlots(int slots) {
    return of(GpuMode.AUTO, OptionalLong.empty(), slots);
  }

  static TestExecutor withMemory(long bytes) {
    return of(GpuMode.AUTO, OptionalLong.of(bytes), 2);
  }

  static TestExecutor in(GpuMode mode) {
    return of(mode, OptionalLong.empty(), 2);
  }

  static TestExecutor of(GpuMode mode, OptionalLong bytes, int slots) {
    return new TestExecutor(
        new EngineRegistry.Options(mode, bytes, 1, true, List.of(), slots), LaunchMode.REPLAY);
  }

  InferenceEngine task(Affine affine, String... addresses) {
    return engines.forKernels(affine.program(), List.of(addresses));
  }

  /** Runs a task of one batch, and checks its answers. */
  void run(Affine affine, int rows, String... addresses) {
    try (InferenceEngine task = task(affine, addresses)) {
      affine.submit(task, rows, counts).check();
    }
  }

  long count(EngineMetrics.Stat stat) {
    return counts.of(stat);
  }

  @Override
  public void close() {
    engines.close();
  }
}
