package dev.slipstream.model.engine;

import dev.slipstream.model.engine.EngineMetrics.CpuReason;

/** Passes on the counts of one padded batch, with the rows beyond the real ones as padding. */
final class PaddedBatchMetrics implements EngineMetrics {
  private final EngineMetrics metrics;
  private long rowsLeft;
  private long reasonsLeft;

  PaddedBatchMetrics(EngineMetrics metrics, int realRows) {
    this.metrics = metrics;
    rowsLeft = realRows;
    reasonsLeft = realRows;
  }

  @Override
  public void add(Stat stat, long amount) {
    if (stat == Stat.GPU_ROWS || stat == Stat.CPU_ROWS) {
      long real = Math.min(amount, rowsLeft);
      rowsLeft -= real;
      metrics.add(stat, real);
      metrics.add(Stat.PADDING_ROWS, amount - real);
    } else {
      metrics.add(stat, amount);
    }
  }

  @Override
  public void ranOnCpu(CpuReason reason, long rows) {
    long real = Math.min(rows, reasonsLeft);
    reasonsLeft -= real;
    metrics.ranOnCpu(reason, real);
  }

  @Override
  public void leftGpu(String why) {
    metrics.leftGpu(why);
  }
}
