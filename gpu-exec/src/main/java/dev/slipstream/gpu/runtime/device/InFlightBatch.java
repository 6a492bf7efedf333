package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.runtime.device.SlotResources.RunKind;
import org.jspecify.annotations.Nullable;

/**
 * A batch that was started in a slot. Any thread may finish it into the heap, and so free the slot
 * without the help of the task that started it.
 */
public final class InFlightBatch {
  private final SlotResources resources;
  private final RunKind run;
  private final Runnable leaveSlot;

  /** Set while the batch is in its slot. */
  private @Nullable BatchRequest request;

  private SlotResources.@Nullable Result result;
  private @Nullable RuntimeException failure;

  InFlightBatch(SlotResources resources, BatchRequest request, RunKind run, Runnable leaveSlot) {
    this.resources = resources;
    this.request = request;
    this.run = run;
    this.leaveSlot = leaveSlot;
  }

  public RunKind run() {
    return run;
  }

  /** Leaves the slot, and says whether its stream is fit for another batch. */
  synchronized boolean finish() {
    leave(true);
    return !(failure instanceof CudaException);
  }

  /** Waits for the result, and hands it over. */
  public synchronized SlotResources.Result take() {
    leave(true);
    if (failure != null) {
      throw failure;
    }
    SlotResources.Result taken = result;
    if (taken == null) {
      throw new IllegalStateException("this batch was given up");
    }
    result = null;
    return taken;
  }

  public synchronized void giveUp() {
    leave(false);
    result = null;
  }

  private void leave(boolean keepResult) {
    if (request == null) {
      return;
    }
    try {
      resources.drain();
      result = keepResult ? resources.read(request, run) : null;
    } catch (RuntimeException e) {
      // It belongs to the task that started the batch, which need not be this thread.
      failure = e;
    }
    request = null;
    leaveSlot.run();
  }
}
