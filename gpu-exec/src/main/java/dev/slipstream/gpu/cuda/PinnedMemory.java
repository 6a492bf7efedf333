package dev.slipstream.gpu.cuda;

import com.sun.jna.Pointer;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;

/** Page-locked host memory, which copies need in order to be asynchronous or captured. */
public final class PinnedMemory extends CudaResource {
  private final ByteBuffer bytes;

  PinnedMemory(CudaContext context, long address, long size) {
    super(context, address, "cuMemFreeHost", DriverApi::cuMemFreeHost);
    this.bytes = new Pointer(address).getByteBuffer(0, size);
  }

  /** A new little-endian view. Never keep one: touching it after {@link #close} ends the JVM. */
  public ByteBuffer bytes() {
    handle();
    return bytes.duplicate().order(ByteOrder.LITTLE_ENDIAN);
  }

  public long size() {
    return bytes.capacity();
  }

  long addressOf(long offset, long count) {
    return handle() + Objects.checkFromIndexSize(offset, count, size());
  }
}
