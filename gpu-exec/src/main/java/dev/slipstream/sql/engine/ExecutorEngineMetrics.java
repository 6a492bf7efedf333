package dev.slipstream.sql.engine;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.model.engine.EngineMetrics;

/** Adds an engine's counts to the executor's, and passes them on to the operator's. */
record ExecutorEngineMetrics(ExecutorCounters counters, EngineMetrics operator)
    implements EngineMetrics {
  @Override
  public void add(EngineMetrics.Stat stat, long amount) {
    operator.add(stat, amount);
    switch (stat) {
      case GPU_ROWS -> counters.add(Counter.GPU_ROWS, amount);
      case CPU_ROWS -> counters.add(Counter.CPU_ROWS, amount);
      case CAPTURES -> counters.add(Counter.GRAPH_CAPTURES, amount);
      case REPLAYS -> counters.add(Counter.GRAPH_REPLAYS, amount);
      default -> {}
    }
  }

  @Override
  public void ranOnCpu(EngineMetrics.CpuReason reason, long rows) {
    operator.ranOnCpu(reason, rows);
  }

  @Override
  public void leftGpu(String why) {
    counters.events().fellBack(FallbackKinds.MODEL_ON_CPU, why);
  }
}
