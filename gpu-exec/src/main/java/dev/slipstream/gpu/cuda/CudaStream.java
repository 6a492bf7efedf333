package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import com.sun.jna.Pointer;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import dev.slipstream.natives.CloseableNativeMemory;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A queue of work for the GPU. Calls return before the work is done, unless they say otherwise. */
public final class CudaStream extends CudaResource {
  private static final int STAGING_BYTES = 4 << 20;

  CudaStream(CudaContext context, long handle) {
    super(context, handle, "cuStreamDestroy", DriverApi::cuStreamDestroyV2);
  }

  public void copy(PinnedMemory from, long fromOffset, DeviceMemory to, long toOffset, long bytes) {
    copyIn(to.addressOf(toOffset, bytes), from.addressOf(fromOffset, bytes), bytes);
  }

  public void copy(DeviceMemory from, long fromOffset, PinnedMemory to, long toOffset, long bytes) {
    long source = from.addressOf(fromOffset, bytes);
    long target = to.addressOf(toOffset, bytes);
    if (bytes > 0) {
      int status = DriverApi.cuMemcpyDtoHAsyncV2(target, source, bytes, enter());
      check(status, "cuMemcpyDtoHAsync", "copy from the device");
    }
  }

  public void copy(DeviceMemory from, long fromOffset, DeviceMemory to, long toOffset, long bytes) {
    long source = from.addressOf(fromOffset, bytes);
    long target = to.addressOf(toOffset, bytes);
    if (bytes > 0) {
      int status = DriverApi.cuMemcpyDtoDAsyncV2(target, source, bytes, enter());
      check(status, "cuMemcpyDtoDAsync", "copy within the device");
    }
  }

  private void copyIn(long target, long source, long bytes) {
    if (bytes > 0) {
      int status = DriverApi.cuMemcpyHtoDAsyncV2(target, source, bytes, enter());
      check(status, "cuMemcpyHtoDAsync", "copy to the device");
    }
  }

  /** Copies the remaining bytes of any buffer, and waits until they have arrived. */
  public void upload(ByteBuffer from, DeviceMemory to, long toOffset) {
    int total = from.remaining();
    long target = to.addressOf(toOffset, total);
    if (total == 0) {
      return;
    }
    try (CloseableNativeMemory staging =
        new CloseableNativeMemory(Math.min(total, STAGING_BYTES))) {
      for (int done = 0; done < total; ) {
        int bytes = Math.min(total - done, STAGING_BYTES);
        staging.getByteBuffer(0, bytes).put(from.slice(from.position() + done, bytes));
        copyIn(target + done, Pointer.nativeValue(staging), bytes);
        synchronize();
        done += bytes;
      }
    }
  }

  public void fill(DeviceMemory memory, long offset, long bytes, byte value) {
    long target = memory.addressOf(offset, bytes);
    if (bytes > 0) {
      int status = DriverApi.cuMemsetD8Async(target, value, bytes, enter());
      check(status, "cuMemsetD8Async", "fill device memory");
    }
  }

  public void launch(KernelLaunch launch) {
    launch.enqueue(enter());
  }

  public void launch(GraphExecutable graph) {
    check(DriverApi.cuGraphLaunch(graph.handle(), enter()), "cuGraphLaunch", "replay a graph");
  }

  public void launch(HostFunction function) {
    function.enqueue(enter());
  }

  /** In a capture this makes no node, and only marks a place for other streams to await. */
  public void record(CudaEvent event) {
    record(event, DriverApi.CU_EVENT_RECORD_DEFAULT);
  }

  /** Only in a capture: adds a node that records the event on each replay, so it can be timed. */
  public void recordAsNode(CudaEvent event) {
    record(event, DriverApi.CU_EVENT_RECORD_EXTERNAL);
  }

  private void record(CudaEvent event, int flags) {
    int status = DriverApi.cuEventRecordWithFlags(event.handle(), enter(), flags);
    check(status, "cuEventRecordWithFlags", "record an event");
  }

  /** Makes later work wait. Awaiting an event recorded in a capture joins that capture. */
  public void await(CudaEvent event) {
    await(event, DriverApi.CU_EVENT_WAIT_DEFAULT);
  }

  /** Only in a capture: adds a node that waits for the event on each replay. */
  public void awaitAsNode(CudaEvent event) {
    await(event, DriverApi.CU_EVENT_WAIT_EXTERNAL);
  }

  private void await(CudaEvent event, int flags) {
    int status = DriverApi.cuStreamWaitEvent(enter(), event.handle(), flags);
    check(status, "cuStreamWaitEvent", "make a stream wait");
  }

  /** Waits until all work is done, and throws if any of it failed. */
  public void synchronize() {
    check(DriverApi.cuStreamSynchronize(enter()), "cuStreamSynchronize", "finish a stream's work");
  }

  public boolean isDone() {
    return DriverApi.isReady(DriverApi.cuStreamQuery(enter()), "cuStreamQuery", "query a stream");
  }

  /**
   * Records, and does not run, what {@code work} puts on this stream. The work must not allocate,
   * free, or wait for the stream. However it ends, the capture is over and the stream is usable.
   */
  public CudaGraph capture(CaptureMode mode, Runnable work) {
    return CaptureLock.capturing(
        () -> {
          int status = DriverApi.cuStreamBeginCaptureV2(enter(), mode.code);
          check(status, "cuStreamBeginCapture", "begin a capture");
          try {
            work.run();
          } catch (RuntimeException | Error failure) {
            abandonCapture(failure);
            throw failure;
          }
          return endCapture();
        });
  }

  private void abandonCapture(Throwable failure) {
    try {
      endCapture().close();
    } catch (RuntimeException e) {
      failure.addSuppressed(e);
    }
  }

  private CudaGraph endCapture() {
    long[] graph = new long[1];
    check(DriverApi.cuStreamEndCapture(enter(), graph), "cuStreamEndCapture", "end a capture");
    return new CudaGraph(context, graph[0]);
  }

  public CaptureStatus captureStatus() {
    int[] status = new int[1];
    check(
        DriverApi.cuStreamIsCapturing(enter(), status),
        "cuStreamIsCapturing",
        "read the status of a capture");
    return Arrays.stream(CaptureStatus.values())
        .filter(s -> s.code == status[0])
        .findAny()
        .orElseThrow();
  }
}
