package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.util.Objects;

/** Memory on the GPU. */
public final class DeviceMemory extends CudaResource {
  private final long size;

  DeviceMemory(CudaContext context, long address, long size) {
    super(context, address, "cuMemFree", DriverApi::cuMemFreeV2);
    this.size = size;
  }

  /** What a kernel's pointer parameter takes. */
  public long address() {
    return handle();
  }

  public long size() {
    return size;
  }

  long addressOf(long offset, long bytes) {
    return handle() + Objects.checkFromIndexSize(offset, bytes, size);
  }
}
