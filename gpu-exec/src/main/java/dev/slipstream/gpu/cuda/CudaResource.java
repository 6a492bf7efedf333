package dev.slipstream.gpu.cuda;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.cuda.driver.DriverApi;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongToIntFunction;

/** A handle within a context. It is released once, and refuses to be used after that. */
public abstract class CudaResource implements AutoCloseable {
  public final CudaContext context;
  private final long handle;
  private final String releaseCall;
  private final LongToIntFunction release;
  private final AtomicBoolean closed = new AtomicBoolean();

  CudaResource(CudaContext context, long handle, String releaseCall, LongToIntFunction release) {
    this.context = context;
    this.handle = handle;
    this.releaseCall = releaseCall;
    this.release = release;
  }

  final long handle() {
    if (closed.get()) {
      throw new IllegalStateException("this " + getClass().getSimpleName() + " is closed");
    }
    return handle;
  }

  /** The handle, for a call that needs its context to be current. */
  public final long enter() {
    context.makeCurrent();
    return handle();
  }

  /** Does nothing the second time, and does not repeat a sticky error. */
  @Override
  public final void close() {
    if (closed.compareAndSet(false, true)) {
      checkRelease(context.tryMakeCurrent(), "cuCtxSetCurrent");
      checkRelease(release.applyAsInt(handle), releaseCall);
    }
  }

  /** After a sticky error, or as the process ends, nothing is left to release. */
  public static void checkRelease(int status, String call) {
    if (!CudaException.isSticky(status) && status != DriverApi.CUDA_ERROR_DEINITIALIZED) {
      DriverApi.check(status, call, "release a resource");
    }
  }
}
