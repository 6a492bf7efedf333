package dev.slipstream.model.engine;

import dev.slipstream.model.engine.Tally.CpuReason;

/** Passes on the counts of one padded batch, with the rows beyond the real ones as padding. */
final class PaddedTally implements Tally {
  private final Tally tally;
  private long rowsLeft;
  private long reasonsLeft;

  PaddedTally(Tally tally, int realRows) {
    this.tally = tally;
    rowsLeft = realRows;
    reasonsLeft = realRows;
  }

  @Override
  public void add(Stat stat, long amount) {
    if (stat == Stat.GPU_ROWS || stat == Stat.CPU_ROWS) {
      long real = Math.min(amount, rowsLeft);
      rowsLeft -= real;
      tally.add(stat, real);
      tally.add(Stat.PADDING_ROWS, amount - real);
    } else {
      tally.add(stat, amount);
    }
  }

  @Override
  public void ranOnCpu(CpuReason reason, long rows) {
    long real = Math.min(rows, reasonsLeft);
    reasonsLeft -= real;
    tally.ranOnCpu(reason, real);
  }

  @Override
  public void leftGpu(String why) {
    tally.leftGpu(why);
  }
}
