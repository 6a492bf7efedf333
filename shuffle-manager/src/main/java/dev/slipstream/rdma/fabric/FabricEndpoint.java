package dev.slipstream.rdma.fabric;

import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.CompletionBatch;
import dev.slipstream.rdma.engine.EventLoop;

/** A native endpoint of either kind with its completion queue. Its owner's lock guards it. */
final class FabricEndpoint {
  private static final int NO_DESCRIPTOR = -1;

  private final EventLoop loop;
  private final CompletionBatch completions = new CompletionBatch();
  private final long handle;
  private final int descriptor;

  FabricEndpoint(FabricDevice device, int sendDepth, int receiveDepth, boolean waitsByEvent)
      throws RdmaException {
    loop = device.loop();
    long[] result = new long[2];
    FabricLibrary.check(
        FabricLibrary.createEndpoint(
            device.handle(),
            sendDepth,
            receiveDepth,
            waitsByEvent && device.port().announcesCompletions() ? 1 : 0,
            result),
        "create an endpoint on " + device);
    handle = result[0];
    descriptor = (int) result[1];
  }

  long handle() {
    return handle;
  }

  /** Has the device's thread call the watcher on events, if the provider can announce any. */
  void watch(Runnable watcher) throws RdmaException {
    if (descriptor != NO_DESCRIPTOR) {
      loop.watch(descriptor, watcher);
    }
  }

  int post(long first, int stride, int count, long peer, long tag) throws RdmaException {
    return FabricLibrary.check(
        FabricLibrary.post(handle, first, stride, count, peer, tag), "post to libfabric");
  }

  /** Returns how many completions are in the {@link #completions}. */
  int poll() throws RdmaException {
    return FabricLibrary.check(FabricLibrary.poll(handle, completions.address()), "poll libfabric");
  }

  CompletionBatch completions() {
    return completions;
  }

  EventLoop.Next arm() throws RdmaException {
    if (descriptor == NO_DESCRIPTOR) {
      return EventLoop.Next.SOON;
    }
    boolean quiet = FabricLibrary.check(FabricLibrary.arm(handle), "wait for libfabric") > 0;
    return quiet ? EventLoop.Next.ON_EVENT : EventLoop.Next.NOW;
  }

  void destroy() {
    loop.unwatch(descriptor);
    FabricLibrary.destroyEndpoint(handle);
  }
}
