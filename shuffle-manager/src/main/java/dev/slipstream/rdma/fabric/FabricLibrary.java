package dev.slipstream.rdma.fabric;

import dev.slipstream.natives.BundledLibrary;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.engine.PosixPolling;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** The calls of {@code fabric_*.c}. Handles and buffers are plain addresses. */
final class FabricLibrary {
  static final int ADDRESS_BYTES = 128;

  /** Error numbers below this are the system's. */
  private static final int FIRST_OWN_ERROR = 256;

  private static final @Nullable String LOAD_FAILURE = load();

  private FabricLibrary() {}

  /** libfabric reads its settings from the environment, and its defaults do not suit a JVM. */
  private static @Nullable String load() {
    try {
      SharedMemory.requireSupport();
    } catch (IOException e) {
      return String.valueOf(e.getMessage());
    }
    // The registration cache lets peers write to all that it holds, and patches mmap and brk.
    PosixPolling.setEnvironment("FI_MR_CACHE_MAX_COUNT", "0", true);
    PosixPolling.setEnvironment("FI_MR_CACHE_MONITOR", "disabled", true);
    // The JVM needs SIGSEGV for itself. PSM's library takes it on load, and EFA's shm path on use.
    PosixPolling.setEnvironment("IPATH_NO_BACKTRACE", "1", true);
    PosixPolling.setEnvironment("FI_EFA_ENABLE_SHM_TRANSFER", "0", true);
    // Else RxM keeps its connection to a peer that we have removed, for ever.
    PosixPolling.setEnvironment("FI_AV_REMOVE_CLEANUP", "1", false);
    // Executors fork. Without this, EFA aborts the process when they do.
    PosixPolling.setEnvironment("RDMAV_FORK_SAFE", "1", false);
    return BundledLibrary.tryBind("fabric", FabricLibrary.class);
  }

  static void require() throws RdmaException {
    if (LOAD_FAILURE != null) {
      throw new NotSupportedException(LOAD_FAILURE);
    }
  }

  /** Turns a negative error number into an exception that completes "cannot ...". */
  static int check(int status, String action) throws RdmaException {
    if (status <= -FIRST_OWN_ERROR) {
      throw new RdmaException("cannot " + action + ": " + describeError(-status));
    }
    return PosixPolling.check(status, action);
  }

  static native String describeError(int error);

  static native int findPorts(
      @Nullable String provider, int datagram, int writes, int atomics, long[] ports);

  static native long describePort(long port, byte[] description);

  static native void freePorts(long ports);

  static native int openDevice(long port, byte[] authKey, int authKeyBytes, long[] handle);

  static native void closeDevice(long device);

  static native int register(
      long device, long address, long length, int access, long key, long[] handleAndKeys);

  static native void deregister(long region);

  static native int createEndpoint(
      long device, int sendDepth, int receiveDepth, int waits, long[] handleAndDescriptor);

  static native void destroyEndpoint(long endpoint);

  static native int address(long endpoint, byte[] address);

  static native int addPeer(long endpoint, byte[] address, long[] peer);

  static native void removePeer(long endpoint, long peer);

  static native int listen(long device, byte[] address, int[] descriptor);

  static native int nextEvent(long device, byte[] event);

  static native int call(long endpoint, int id, byte[] address, int addressBytes, byte[] ticket);

  static native int accept(long endpoint, int id, long request);

  static native void reject(long device, long request);

  static native int post(long endpoint, long first, int stride, int count, long peer, long tag);

  static native void cancel(long endpoint, long request);

  static native int poll(long endpoint, long completions);

  static native int arm(long endpoint);
}
