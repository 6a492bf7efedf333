package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.util.concurrent.atomic.AtomicBoolean;

/** A share in a device's primary context, and the maker of its resources. Any thread may use it. */
public final class CudaContext implements AutoCloseable {
  private final CudaDevice device;
  private final long handle;
  private final AtomicBoolean closed = new AtomicBoolean();

  CudaContext(CudaDevice device, long handle) {
    this.device = device;
    this.handle = handle;
  }

  public CudaDevice device() {
    return device;
  }

  /** What is free on the device now, which other processes change too. */
  public long freeBytes() {
    long[] free = new long[1];
    makeCurrent();
    DriverApi.check(
        DriverApi.cuMemGetInfoV2(free, new long[1]), "cuMemGetInfo", "read the free memory");
    return free[0];
  }

  /** At least one byte, aligned to 256 and not cleared. */
  public DeviceMemory allocate(long bytes) {
    long[] address = new long[1];
    makeCurrent();
    DriverApi.check(
        DriverApi.cuMemAllocV2(address, bytes),
        "cuMemAlloc",
        "allocate " + bytes + " bytes on device " + device.ordinal());
    return new DeviceMemory(this, address[0], bytes);
  }

  /** At least one byte and under 2 GiB, not cleared. */
  public PinnedMemory allocatePinned(long bytes) {
    if (bytes > Integer.MAX_VALUE) {
      throw new IllegalArgumentException("cannot pin " + bytes + " bytes: the limit is 2 GiB");
    }
    long[] address = new long[1];
    makeCurrent();
    DriverApi.check(
        DriverApi.cuMemHostAlloc(address, bytes, 0), "cuMemHostAlloc", "pin " + bytes + " bytes");
    return new PinnedMemory(this, address[0], bytes);
  }

  /** A stream that does not wait for stream 0. */
  public CudaStream newStream() {
    long[] stream = new long[1];
    makeCurrent();
    DriverApi.check(
        DriverApi.cuStreamCreate(stream, DriverApi.CU_STREAM_NON_BLOCKING),
        "cuStreamCreate",
        "create a stream");
    return new CudaStream(this, stream[0]);
  }

  /** An event that keeps time. */
  public CudaEvent newEvent() {
    long[] event = new long[1];
    makeCurrent();
    DriverApi.check(
        DriverApi.cuEventCreate(event, DriverApi.CU_EVENT_DEFAULT),
        "cuEventCreate",
        "create an event");
    return new CudaEvent(this, event[0]);
  }

  /** A graph with no nodes. Most graphs come from {@link CudaStream#capture} instead. */
  public CudaGraph newGraph() {
    long[] graph = new long[1];
    makeCurrent();
    DriverApi.check(DriverApi.cuGraphCreate(graph, 0), "cuGraphCreate", "create a graph");
    return new CudaGraph(this, graph[0]);
  }

  /** Loads PTX, a cubin or a fatbin. A failure carries the log of the driver's compiler. */
  public CudaModule loadModule(byte[] image) {
    return CudaModule.load(this, image);
  }

  /** Waits for all streams, once no other thread is capturing. */
  public void synchronize() {
    makeCurrent();
    DriverApi.check(
        CaptureLock.betweenCaptures(DriverApi::cuCtxSynchronize),
        "cuCtxSynchronize",
        "wait for the device");
  }

  void makeCurrent() {
    DriverApi.check(tryMakeCurrent(), "cuCtxSetCurrent", "use the device on this thread");
  }

  public int tryMakeCurrent() {
    if (closed.get()) {
      throw new IllegalStateException("the context of device " + device.ordinal() + " is closed");
    }
    return DriverApi.cuCtxSetCurrent(handle);
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      int[] found = new int[1];
      int status = DriverApi.cuDeviceGet(found, device.ordinal());
      CudaResource.checkRelease(status, "cuDeviceGet");
      if (status == DriverApi.CUDA_SUCCESS) {
        CudaResource.checkRelease(
            DriverApi.cuDevicePrimaryCtxReleaseV2(found[0]), "cuDevicePrimaryCtxRelease");
      }
    }
  }
}
