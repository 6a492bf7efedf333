package dev.slipstream.gpu.cuda;

import static dev.slipstream.gpu.cuda.driver.DriverApi.check;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.ToIntFunction;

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
    return ask(
        free -> DriverApi.cuMemGetInfoV2(free, new long[1]),
        "cuMemGetInfo",
        "read the free memory");
  }

  /** At least one byte, aligned to 256 and not cleared. */
  public DeviceMemory allocate(long bytes) {
    String doing = "allocate " + bytes + " bytes on device " + device.ordinal();
    long address = ask(out -> DriverApi.cuMemAllocV2(out, bytes), "cuMemAlloc", doing);
    return new DeviceMemory(this, address, bytes);
  }

  /** At least one byte and under 2 GiB, not cleared. */
  public PinnedMemory allocatePinned(long bytes) {
    if (bytes > Integer.MAX_VALUE) {
      throw new IllegalArgumentException("cannot pin " + bytes + " bytes: the limit is 2 GiB");
    }
    String doing = "pin " + bytes + " bytes";
    long address = ask(out -> DriverApi.cuMemHostAlloc(out, bytes, 0), "cuMemHostAlloc", doing);
    return new PinnedMemory(this, address, bytes);
  }

  /** A stream that does not wait for stream 0. */
  public CudaStream newStream() {
    int flags = DriverApi.CU_STREAM_NON_BLOCKING;
    long stream =
        ask(out -> DriverApi.cuStreamCreate(out, flags), "cuStreamCreate", "create a stream");
    return new CudaStream(this, stream);
  }

  /** An event that keeps time. */
  public CudaEvent newEvent() {
    int flags = DriverApi.CU_EVENT_DEFAULT;
    long event =
        ask(out -> DriverApi.cuEventCreate(out, flags), "cuEventCreate", "create an event");
    return new CudaEvent(this, event);
  }

  /** A graph with no nodes. Most graphs come from {@link CudaStream#capture} instead. */
  public CudaGraph newGraph() {
    long graph = ask(out -> DriverApi.cuGraphCreate(out, 0), "cuGraphCreate", "create a graph");
    return new CudaGraph(this, graph);
  }

  /** Loads PTX, a cubin or a fatbin. A failure carries the log of the driver's compiler. */
  public CudaModule loadModule(byte[] image) {
    return CudaModule.load(this, image);
  }

  /** Waits for all streams, once no other thread is capturing. */
  public void synchronize() {
    makeCurrent();
    int status = CaptureLock.betweenCaptures(DriverApi::cuCtxSynchronize);
    check(status, "cuCtxSynchronize", "wait for the device");
  }

  /** Makes a call in this context, and returns what it wrote to its out parameter. */
  private long ask(ToIntFunction<long[]> function, String call, String doing) {
    long[] out = new long[1];
    makeCurrent();
    check(function.applyAsInt(out), call, doing);
    return out[0];
  }

  void makeCurrent() {
    check(tryMakeCurrent(), "cuCtxSetCurrent", "use the device on this thread");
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
