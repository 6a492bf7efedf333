package dev.slipstream.model.engine;

/** Takes an engine's counts for one task. It is called on the thread that submits or gets. */
@FunctionalInterface
public interface EngineMetrics {
  EngineMetrics NONE = (stat, amount) -> {};

  /** What is counted. Rows do not include padding. */
  enum Stat {
    GPU_ROWS,
    CPU_ROWS,
    BATCHES,
    CAPTURES,
    REPLAYS,
    PADDING_ROWS,
    COPY_NANOS,
    COMPUTE_NANOS
  }

  /** Why rows ran on the CPU. */
  enum CpuReason {
    GPU_OFF,
    NO_GPU,
    UNSUPPORTED_MODEL,
    OUT_OF_GPU_MEMORY,
    GPU_FAILURE
  }

  void add(Stat stat, long amount);

  default void ranOnCpu(CpuReason reason, long rows) {}

  /** Called once, when a task turns to the CPU. */
  default void leftGpu(String why) {}
}
