package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.Driver;

/** A mark in a stream, to wait for or to take the time of. */
public final class CudaEvent extends Resource {
  CudaEvent(CudaContext context, long handle) {
    super(context, handle, "cuEventDestroy", Driver::cuEventDestroyV2);
  }

  /** Whether the stream has passed the latest record; true if there was none. */
  public boolean isDone() {
    return Driver.isReady(Driver.cuEventQuery(enter()), "cuEventQuery", "query an event");
  }

  public void synchronize() {
    Driver.check(Driver.cuEventSynchronize(enter()), "cuEventSynchronize", "wait for an event");
  }

  /** The time between two events that are both done, to about half a microsecond. */
  public long nanosSince(CudaEvent start) {
    float[] milliseconds = new float[1];
    Driver.check(
        Driver.cuEventElapsedTime(milliseconds, start.handle(), enter()),
        "cuEventElapsedTime",
        "time two events");
    return Math.round(milliseconds[0] * 1e6);
  }
}
