package dev.slipstream.natives;

/** Words for the C library's error numbers. */
public final class Errno {
  public static final int ENOMEM = 12;

  private Errno() {}

  public static String describe(int errno) {
    return Libc.strerror(errno) + " (errno " + errno + ")";
  }
}
