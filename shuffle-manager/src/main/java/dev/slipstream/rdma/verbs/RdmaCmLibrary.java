package dev.slipstream.rdma.verbs;

import dev.slipstream.natives.BundledLibrary;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The calls of {@code rdmacm.c}. */
final class RdmaCmLibrary {
  private static final @Nullable String LOAD_FAILURE =
      BundledLibrary.tryBind("rdmacm", RdmaCmLibrary.class);

  private RdmaCmLibrary() {}

  static Optional<String> loadFailure() {
    return Optional.ofNullable(LOAD_FAILURE);
  }

  static native void findOwnPath(byte[] ip, int trafficClass, int[] classLevelAndKey);

  static native int listen(byte[] ip, String device, int port, long[] handleDescriptorAndPort);

  static native void stopListening(long listener);

  static native int nextEvent(long listener, byte[] event);

  static native int resolveAddress(
      long listener, int endpoint, byte[] ownIp, byte[] peerIp, int peerPort, long[] id);

  static native int resolveRoute(long id);

  static native int call(
      long id, long endpoint, int initiatorReads, int responderReads, byte[] ticket);

  static native int establish(long id, long endpoint, int initiatorReads, int responderReads);

  static native int accept(long request, long endpoint, int initiatorReads, int responderReads);

  static native void reject(long request);

  static native void destroy(long id);
}
