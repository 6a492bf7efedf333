package dev.slipstream.gpu.runtime;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.EngineMetrics.CpuReason;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A tally that any number of tasks add to. */
final class Counts implements EngineMetrics {
  private final Map<Stat, Long> stats = new ConcurrentHashMap<>();
  private final Map<CpuReason, Long> reasons = new ConcurrentHashMap<>();

  @Override
  public void add(Stat stat, long amount) {
    stats.merge(stat, amount, Long::sum);
  }

  @Override
  public void ranOnCpu(CpuReason reason, long rows) {
    reasons.merge(reason, rows, Long::sum);
  }

  long of(Stat stat) {
    return stats.getOrDefault(stat, 0L);
  }

  Map<CpuReason, Long> cpuRows() {
    return reasons;
  }
}
