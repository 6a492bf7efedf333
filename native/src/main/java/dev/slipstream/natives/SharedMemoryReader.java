package dev.slipstream.natives;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Reads another process's {@link SharedMemory}, which runs no code for it. It uses {@code pread},
 * because a mapping would count towards this process's size, and YARN kills containers for that.
 * Any thread may use it: unlike a {@code FileChannel}, it survives the interrupt of one.
 */
public final class SharedMemoryReader implements AutoCloseable {
  /** Small enough to stay in the core's cache, and for {@code malloc} to reuse. */
  private static final int WINDOW_BYTES = 64 * 1024;

  private final int descriptor;

  /** A descriptor that was closed under a reader could name another file by then. */
  private final ReadWriteLock use = new ReentrantReadWriteLock();

  private boolean closed;

  private SharedMemoryReader(int descriptor) {
    this.descriptor = descriptor;
  }

  public static SharedMemoryReader open(SharedMemory.Location location, long size)
      throws IOException {
    SharedMemory.requireSupport();
    if (!location.exists()) {
      throw new IOException(
          location.path()
              + " is not the peer's memory: it is gone, another user's, or in another PID"
              + " namespace");
    }
    int descriptor =
        Libc.open(location.path().toString(), Libc.O_RDONLY | Libc.O_NONBLOCK | Libc.O_CLOEXEC);
    Errno.check(descriptor, "open " + location.path());
    if (Libc.fcntl(descriptor, Libc.F_GET_SEALS, 0) < 0
        || Libc.lseek(descriptor, 0, Libc.SEEK_END) != size) {
      Libc.close(descriptor);
      throw new IOException(location.path() + " is not a memfd of " + size + " bytes");
    }
    return new SharedMemoryReader(descriptor);
  }

  public void read(long offset, byte[] into, int start, int length) throws IOException {
    Objects.checkFromIndexSize(start, length, into.length);
    use.readLock().lock();
    try (CloseableNativeMemory window =
        new CloseableNativeMemory(Math.min(length + 1L, WINDOW_BYTES))) {
      if (closed) {
        throw new IOException("the peer's memory is no longer open");
      }
      for (int done = 0; done < length; ) {
        int count = fill(window, offset + done, Math.min(length - done, WINDOW_BYTES));
        window.read(0, into, start + done, count);
        done += count;
      }
    } finally {
      use.readLock().unlock();
    }
  }

  private int fill(CloseableNativeMemory window, long offset, int length) throws IOException {
    long count;
    do {
      count = Libc.pread(descriptor, Pointer.nativeValue(window), length, offset);
    } while (count < 0 && Native.getLastError() == Libc.EINTR);
    Errno.check(count, "read shared memory");
    if (count == 0) {
      throw new IOException("the peer's memory ends before " + offset);
    }
    return (int) count;
  }

  @Override
  public void close() {
    use.writeLock().lock();
    try {
      if (!closed) {
        closed = true;
        Libc.close(descriptor);
      }
    } finally {
      use.writeLock().unlock();
    }
  }
}
