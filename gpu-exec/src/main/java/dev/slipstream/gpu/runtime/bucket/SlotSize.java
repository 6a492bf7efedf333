package dev.slipstream.gpu.runtime.bucket;

import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.plan.LaunchPlan;

/** The size of a slot, or what one bucket needs of it. */
public record SlotSize(long arenaBytes, long pinnedBytes, int launches, boolean usesBlas) {
  /** A slot keeps this many graphs: one for each bucket of two shapes of row, and some to spare. */
  public static final int MAX_GRAPHS = 32;

  /** An estimate, because the driver does not say what a graph takes. */
  private static final long GRAPH_BYTES_PER_LAUNCH = 4096;

  /** What the slot counts for in the device's budget. */
  public long deviceBytes(CudaDevice device) {
    return arenaBytes
        + (usesBlas ? CublasHandle.workspaceBytes(device) : 0)
        + GRAPH_BYTES_PER_LAUNCH * launches * MAX_GRAPHS;
  }

  public boolean holds(SlotSize other) {
    return equals(max(other));
  }

  public SlotSize max(SlotSize other) {
    return new SlotSize(
        Math.max(arenaBytes, other.arenaBytes),
        Math.max(pinnedBytes, other.pinnedBytes),
        Math.max(launches, other.launches),
        usesBlas || other.usesBlas);
  }

  /** Rounds up to where the next buffer may start. Even an empty buffer gets a place of its own. */
  public static long aligned(long bytes) {
    return (Math.max(1, bytes) + LaunchPlan.ALIGNMENT - 1)
        / LaunchPlan.ALIGNMENT
        * LaunchPlan.ALIGNMENT;
  }
}
