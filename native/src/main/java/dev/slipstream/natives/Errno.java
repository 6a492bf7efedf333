package dev.slipstream.natives;

import com.sun.jna.Native;
import java.io.IOException;

/** Words for the C library's error numbers. */
public final class Errno {
  public static final int ENOMEM = 12;

  private Errno() {}

  public static String describe(int errno) {
    return Libc.strerror(errno) + " (errno " + errno + ")";
  }

  /** For the result of this thread's last call of the C library. */
  static void check(long result, String action) throws IOException {
    if (result == -1) {
      throw new IOException("cannot " + action + ": " + describe(Native.getLastError()));
    }
  }
}
