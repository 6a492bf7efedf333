package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.DriverApi;

/** A mark in a stream, to wait for or to take the time of. */
public final class CudaEvent extends CudaResource {
  CudaEvent(CudaContext context, long handle) {
    super(context, handle, "cuEventDestroy", DriverApi::cuEventDestroyV2);
  }

  /** Whether the stream has passed the latest record; true if there was none. */
  public boolean isDone() {
    return DriverApi.isReady(DriverApi.cuEventQuery(enter()), "cuEventQuery", "query an event");
  }

  public void synchronize() {
    DriverApi.check(
        DriverApi.cuEventSynchronize(enter()), "cuEventSynchronize", "wait for an event");
  }

  /** The time between two events that are both done, to about half a microsecond. */
  public long nanosSince(CudaEvent start) {
    float[] milliseconds = new float[1];
    int status = DriverApi.cuEventElapsedTime(milliseconds, start.handle(), enter());
    DriverApi.check(status, "cuEventElapsedTime", "time two events");
    return Math.round(milliseconds[0] * 1e6);
  }
}
