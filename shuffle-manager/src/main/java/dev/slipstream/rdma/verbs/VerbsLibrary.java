package dev.slipstream.rdma.verbs;

import dev.slipstream.natives.BundledLibrary;
import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.RdmaException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The calls of {@code verbs.c}. Handles and buffers are plain addresses. */
final class VerbsLibrary {
  private static final @Nullable String LOAD_FAILURE = load();

  private VerbsLibrary() {}

  private static @Nullable String load() {
    try {
      BundledLibrary.bind("verbs", VerbsLibrary.class);
      return null;
    } catch (IOException e) {
      return String.valueOf(e.getMessage());
    }
  }

  static void require() throws RdmaException {
    if (LOAD_FAILURE != null) {
      throw new RdmaException(LOAD_FAILURE);
    }
  }

  /** Turns a negative errno into an exception that completes "cannot ...". */
  static int check(int status, String action) throws RdmaException {
    if (status >= 0) {
      return status;
    }
    String advice =
        status == -Errno.ENOMEM
            ? "; the memlock limit is " + memlockLimit() + ": raise it with `ulimit -l`"
            : "";
    throw new RdmaException("cannot " + action + ": " + Errno.describe(-status) + advice);
  }

  private static String memlockLimit() {
    try {
      Matcher limit =
          Pattern.compile("Max locked memory +(\\d+)")
              .matcher(Files.readString(Path.of("/proc/self/limits")));
      return limit.find() ? Long.parseLong(limit.group(1)) / 1024 + " KiB" : "unlimited";
    } catch (IOException e) {
      return "unknown";
    }
  }

  static native int listPorts(byte[] ports, int capacity);

  static native int openDevice(String name, long[] handle);

  static native void closeDevice(long device);

  static native int register(
      long device, long address, long length, int remoteRead, long[] handleAndKeys);

  static native void deregister(long region);

  static native int createEndpoint(long device, int port, int depth, long[] handleAndNumber);

  static native void destroyEndpoint(long endpoint);

  static native int connect(long endpoint, int[] route, byte[] peerGid);

  static native int postReads(long endpoint, ByteBuffer reads, int count, long ticket);

  static native long poll(long endpoint);

  static native String describeStatus(int status);
}
