package dev.slipstream.rdma.engine;

import com.sun.jna.Native;
import dev.slipstream.natives.BundledLibrary;
import dev.slipstream.natives.Errno;
import dev.slipstream.rdma.RdmaException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The calls of Linux's C library that devices need, and words for their errors. */
public final class PosixPolling {
  /** The error that means "nothing for now". */
  public static final int EAGAIN = 11;

  static final int O_CLOEXEC = 0x80000;
  static final int O_NONBLOCK = 0x800;
  static final int EPOLLIN = 1;
  static final int EPOLL_CTL_ADD = 1;
  static final int EPOLL_CTL_DEL = 2;

  private PosixPolling() {}

  /** Apart, so that an error can be put in words even where the C library cannot be bound. */
  static final class PosixCalls {
    static {
      BundledLibrary.bindLibc(PosixCalls.class);
    }

    private PosixCalls() {}

    static native int epollCreate1(int flags);

    static native int epollCtl(int epoll, int operation, int descriptor, byte[] event);

    static native int epollWait(int epoll, long events, int capacity, int timeoutMillis);

    static native int eventfd(int value, int flags);

    static native int eventfdWrite(int descriptor, long value);

    static native int eventfdRead(int descriptor, long value);

    static native int socket(int family, int type, int protocol);

    static native int bind(int descriptor, byte[] address, int length);

    static native int close(int descriptor);

    static native int setenv(String name, String value, int overwrite);
  }

  /** Sets a variable for native code. The JVM's own copy of the environment stays as it is. */
  public static void setEnvironment(String name, String value, boolean overwrite) {
    PosixCalls.setenv(name, value, overwrite ? 1 : 0);
  }

  /** Turns a negative errno into an exception that completes "cannot ...". */
  public static int check(int status, String action) throws RdmaException {
    if (status >= 0) {
      return status;
    }
    String advice =
        status == -Errno.ENOMEM
            ? "; the memlock limit is " + memlockLimit() + ": raise it with `ulimit -l`"
            : "";
    throw new RdmaException("cannot " + action + ": " + Errno.describe(-status) + advice);
  }

  /** For a call that returns -1 and sets errno. */
  static void checkErrno(int result, String action) throws RdmaException {
    if (result < 0) {
      throw new RdmaException("cannot " + action + ": " + Errno.describe(Native.getLastError()));
    }
  }

  private static String memlockLimit() {
    try {
      String limits = Files.readString(Path.of("/proc/self/limits"));
      Matcher limit = Pattern.compile("Max locked memory +(\\d+)").matcher(limits);
      return limit.find() ? Long.parseLong(limit.group(1)) / 1024 + " KiB" : "unlimited";
    } catch (IOException e) {
      return "unknown";
    }
  }
}
