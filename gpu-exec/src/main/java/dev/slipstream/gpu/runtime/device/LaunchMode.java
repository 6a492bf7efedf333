package dev.slipstream.gpu.runtime.device;

/** How a plan's launches reach the device. */
public enum LaunchMode {
  /** Plainly the first time, and from then on as a captured graph. */
  REPLAY,
  /** One by one every time, with no wait between them: the baseline for the benchmark. */
  PLAIN
}
