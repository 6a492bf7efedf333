package dev.slipstream.natives;

/** The calls of 64-bit Linux's C library that shared memory needs. */
final class Libc {
  static final int EINTR = 4;
  static final int MFD_CLOEXEC = 1;
  static final int MFD_ALLOW_SEALING = 2;
  static final int F_ADD_SEALS = 1033;
  static final int F_GET_SEALS = 1034;
  static final int F_SEAL_SEAL = 1;
  static final int F_SEAL_SHRINK = 2;
  static final int F_SEAL_GROW = 4;
  static final int F_SEAL_FUTURE_WRITE = 16;
  static final int O_RDONLY = 0;
  static final int O_NONBLOCK = 0x800;
  static final int O_CLOEXEC = 0x80000;
  static final int SEEK_END = 2;
  static final int PROT_READ = 1;
  static final int PROT_WRITE = 2;
  static final int MAP_SHARED = 1;
  static final int MAP_PRIVATE = 2;
  static final int MAP_FIXED = 0x10;
  static final int MAP_ANONYMOUS = 0x20;
  static final int MADV_HUGEPAGE = 14;
  static final int MADV_DONTDUMP = 16;
  static final int MADV_POPULATE_WRITE = 23;

  static {
    BundledLibrary.bindLibc(Libc.class);
  }

  private Libc() {}

  static native int memfdCreate(String name, int flags);

  static native int ftruncate(int descriptor, long length);

  static native int fallocate(int descriptor, int mode, long offset, long length);

  static native int fcntl(int descriptor, int command, int argument);

  static native int open(String path, int flags);

  static native long lseek(int descriptor, long offset, int whence);

  static native long pread(int descriptor, long address, long length, long offset);

  static native int close(int descriptor);

  static native long mmap(
      long address, long length, int protection, int flags, int descriptor, long offset);

  static native int munmap(long address, long length);

  static native int madvise(long address, long length, int advice);

  static native String strerror(int errno);
}
