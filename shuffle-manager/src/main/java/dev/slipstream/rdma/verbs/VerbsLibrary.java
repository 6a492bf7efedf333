package dev.slipstream.rdma.verbs;

import dev.slipstream.natives.BundledLibrary;
import dev.slipstream.rdma.NotSupportedException;
import dev.slipstream.rdma.RdmaException;
import org.jspecify.annotations.Nullable;

/** The calls of {@code verbs.c}. Handles and buffers are plain addresses. */
final class VerbsLibrary {
  private static final @Nullable String LOAD_FAILURE =
      BundledLibrary.tryBind("verbs", VerbsLibrary.class);

  private VerbsLibrary() {}

  static void require() throws RdmaException {
    if (LOAD_FAILURE != null) {
      throw new NotSupportedException(LOAD_FAILURE);
    }
  }

  static native int listPorts(byte[] ports, int capacity);

  static native int openDevice(String name, long[] handleAndDescriptors);

  static native void closeDevice(long device);

  static native int findGid(long device, int port, byte[] gid, int type, int lastIndex);

  static native int findPartition(long device, int port, int wanted, int[] key);

  static native int nextCompleted(long device);

  static native int nextFault(long device, byte[] cause);

  static native int register(
      long device, long address, long length, int access, int atomics, long[] handleAndKeys);

  static native void deregister(long region);

  static native int createEndpoint(long device, int[] shape, long[] handleAndNumber);

  static native void destroyEndpoint(long endpoint);

  static native int connect(long endpoint, int[] route, byte[] peerGid);

  static native int trafficClass(long endpoint);

  static native int post(long endpoint, long first, int stride, int count);

  static native int poll(long endpoint, long completions);

  static native int arm(long endpoint);
}
