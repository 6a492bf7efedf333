package dev.slipstream.natives;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A mapping of a sealed {@code memfd}, which other processes read with a {@link
 * SharedMemoryReader}.
 *
 * <p>Touching unmapped memory crashes the JVM, so {@link #address} may be used only between a
 * {@link #retain} that returned true and its {@link #release}. {@link #close} refuses new holders,
 * and the last one to leave unmaps. Any thread may call any method.
 */
public final class SharedMemory implements AutoCloseable {
  /**
   * Where a process of the same user and PID namespace finds the memory.
   *
   * @param name unique, so that a later process with the same id is not taken for the owner
   */
  public record Location(long processId, int descriptor, String name) {
    Path path() {
      return Path.of("/proc/" + processId + "/fd/" + descriptor);
    }

    /** Whether the owner is alive, still holds this memory, and is visible from here. */
    public boolean exists() {
      try {
        return Files.readSymbolicLink(path()).toString().equals("/memfd:" + name + " (deleted)");
      } catch (IOException e) {
        return false;
      }
    }
  }

  private final Location location;
  private final long address;
  private final long size;
  private final AtomicInteger holders = new AtomicInteger(1);
  private final AtomicBoolean closed = new AtomicBoolean();

  private SharedMemory(Location location, long address, long size) {
    this.location = location;
    this.address = address;
    this.size = size;
  }

  /** Makes writable memory, whose pages cost nothing until they are committed. */
  public static SharedMemory create(String name, long size) throws IOException {
    requireSupport();
    int descriptor = Libc.memfdCreate(name, Libc.MFD_CLOEXEC | Libc.MFD_ALLOW_SEALING);
    Errno.check(descriptor, "create a memfd");
    try {
      Errno.check(Libc.ftruncate(descriptor, size), "size a memfd to " + size + " bytes");
      int seals = Libc.F_SEAL_SHRINK | Libc.F_SEAL_GROW;
      Errno.check(Libc.fcntl(descriptor, Libc.F_ADD_SEALS, seals), "seal a memfd");
      long address =
          Libc.mmap(0, size, Libc.PROT_READ | Libc.PROT_WRITE, Libc.MAP_SHARED, descriptor, 0);
      Errno.check(address, "map " + size + " bytes");
      // A core dump would touch every page, used or not.
      Libc.madvise(address, size, Libc.MADV_DONTDUMP);
      // Leaves this mapping the only way to write. Kernels before 5.1 refuse.
      Libc.fcntl(descriptor, Libc.F_ADD_SEALS, Libc.F_SEAL_FUTURE_WRITE);
      Libc.fcntl(descriptor, Libc.F_ADD_SEALS, Libc.F_SEAL_SEAL);
      Location location = new Location(ProcessHandle.current().pid(), descriptor, name);
      return new SharedMemory(location, address, size);
    } catch (IOException e) {
      Libc.close(descriptor);
      throw e;
    }
  }

  /** Throws, with the cause, where this platform has no {@code memfd} that we can call. */
  public static void requireSupport() throws IOException {
    String system = System.getProperty("os.name");
    if (!"Linux".equals(system)) {
      throw new IOException("shared memory needs Linux's memfd, and this is " + system);
    }
    String processor = System.getProperty("os.arch");
    if (!List.of("amd64", "aarch64").contains(processor)) {
      throw new IOException("shared memory needs x86-64 or aarch64, and this is " + processor);
    }
    try {
      Libc.strerror(0);
    } catch (LinkageError e) {
      throw new IOException(
          "cannot call the C library through JNA: " + e + NativeLibraryFolder.ADVICE, e);
    }
  }

  /** Backs a range with pages now, so that a shortage is an exception and not a later SIGBUS. */
  public void commit(long offset, long length) throws IOException {
    int result;
    do {
      result = Libc.fallocate(location.descriptor, 0, offset, length);
    } while (result != 0 && Native.getLastError() == Libc.EINTR);
    Errno.check(result, "commit " + length + " bytes of shared memory");
    // Saves a fault for each page. Kernels before 5.14 refuse, and fault as usual.
    Libc.madvise(address + offset, length, Libc.MADV_POPULATE_WRITE);
  }

  /** A view of a range, valid as long as {@link #address} is. */
  public ByteBuffer view(long offset, int length) {
    Objects.checkFromIndexSize(offset, length, size);
    return new Pointer(address).getByteBuffer(offset, length);
  }

  public Location location() {
    return location;
  }

  public long address() {
    return address;
  }

  public long size() {
    return size;
  }

  /** Keeps the memory mapped until {@link #release}; false if it is closed. */
  public boolean retain() {
    return !closed.get() && holders.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
  }

  public void release() {
    if (holders.decrementAndGet() == 0) {
      Libc.munmap(address, size);
      Libc.close(location.descriptor);
    }
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      release();
    }
  }
}
