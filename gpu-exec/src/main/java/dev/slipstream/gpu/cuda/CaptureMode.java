package dev.slipstream.gpu.cuda;

/** Which threads the driver stops from making unsafe calls, such as allocations, in a capture. */
public enum CaptureMode {
  /** Every thread. */
  GLOBAL(0),
  /** The thread that captures. */
  THREAD_LOCAL(1),
  /** None. */
  RELAXED(2);

  final int code;

  CaptureMode(int code) {
    this.code = code;
  }
}
