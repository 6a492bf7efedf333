package dev.slipstream.gpu.cuda;

/** Whether a stream is being captured. */
public enum CaptureStatus {
  NONE(0),
  ACTIVE(1),
  /** A forbidden call has ruined the capture, which has yet to be ended. */
  INVALIDATED(2);

  final int code;

  CaptureStatus(int code) {
    this.code = code;
  }
}
