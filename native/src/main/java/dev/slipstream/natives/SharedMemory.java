package dev.slipstream.natives;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A mapping of a sealed {@code memfd}, which other processes read with a {@link
 * SharedMemoryReader}. Its range of addresses may have room for further ones, which come and go.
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
    /** Where the part is that {@link #attach} made at this offset. */
    public Location part(long offset, int partDescriptor) {
      return new Location(processId, partDescriptor, partName(name, offset));
    }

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

  private static final long HUGE_PAGE_BYTES = 2 << 20;

  private final Location location;
  private final long address;
  private final long size;
  private final Map<Long, Integer> descriptorsOfParts = new ConcurrentHashMap<>();
  private final AtomicInteger holders = new AtomicInteger(1);
  private final AtomicBoolean closed = new AtomicBoolean();

  private SharedMemory(Location location, long address, long size) {
    this.location = location;
    this.address = address;
    this.size = size;
  }

  /** Makes writable memory, whose pages cost nothing until they are committed. */
  public static SharedMemory create(String name, long size) throws IOException {
    return create(name, size, size);
  }

  /**
   * Only the first {@code headBytes} are writable. The rest reads as zeros until it is attached.
   */
  public static SharedMemory create(String name, long size, long headBytes) throws IOException {
    requireSupport();
    long address = reserve(size);
    try {
      int descriptor = mapMemfd(name, address, headBytes);
      return new SharedMemory(
          new Location(ProcessHandle.current().pid(), descriptor, name), address, size);
    } catch (IOException e) {
      Libc.munmap(address, roundedToHugePages(size));
      throw e;
    }
  }

  /** A huge page can be mapped only at a multiple of its size. */
  private static long reserve(long size) throws IOException {
    long length = roundedToHugePages(size);
    long start = mapZeros(0, length + HUGE_PAGE_BYTES, 0);
    Errno.check(start, "map " + size + " bytes");
    long address = roundedToHugePages(start);
    Libc.munmap(start, address - start);
    Libc.munmap(address + length, start + HUGE_PAGE_BYTES - address);
    return address;
  }

  private static long roundedToHugePages(long bytes) {
    return (bytes + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES;
  }

  private static long mapZeros(long address, long length, int flags) {
    return Libc.mmap(
        address, length, Libc.PROT_READ, Libc.MAP_PRIVATE | Libc.MAP_ANONYMOUS | flags, -1, 0);
  }

  private static int mapMemfd(String name, long address, long length) throws IOException {
    int descriptor = Libc.memfdCreate(name, Libc.MFD_CLOEXEC | Libc.MFD_ALLOW_SEALING);
    Errno.check(descriptor, "create a memfd");
    try {
      Errno.check(Libc.ftruncate(descriptor, length), "size a memfd to " + length + " bytes");
      int seals = Libc.F_SEAL_SHRINK | Libc.F_SEAL_GROW;
      Errno.check(Libc.fcntl(descriptor, Libc.F_ADD_SEALS, seals), "seal a memfd");
      int access = Libc.PROT_READ | Libc.PROT_WRITE;
      Errno.check(
          Libc.mmap(address, length, access, Libc.MAP_SHARED | Libc.MAP_FIXED, descriptor, 0),
          "map " + length + " bytes");
    } catch (IOException e) {
      Libc.close(descriptor);
      throw e;
    }
    // A core dump would touch every page, used or not.
    Libc.madvise(address, length, Libc.MADV_DONTDUMP);
    // A card then has fewer pages to pin and to translate. The host's shmem_enabled decides.
    Libc.madvise(address, length, Libc.MADV_HUGEPAGE);
    // Leaves this mapping the only way to write. Kernels before 5.1 refuse.
    Libc.fcntl(descriptor, Libc.F_ADD_SEALS, Libc.F_SEAL_FUTURE_WRITE);
    Libc.fcntl(descriptor, Libc.F_ADD_SEALS, Libc.F_SEAL_SEAL);
    return descriptor;
  }

  private static String partName(String name, long offset) {
    return name + "@" + offset;
  }

  /** Commits a range beyond the head as a {@code memfd} of its own, and returns its descriptor. */
  public int attach(long offset, long length) throws IOException {
    Objects.checkFromIndexSize(offset, length, size);
    int descriptor = mapMemfd(partName(location.name, offset), address + offset, length);
    descriptorsOfParts.put(offset, descriptor);
    try {
      commit(descriptor, 0, offset, length);
    } catch (IOException e) {
      detach(offset, length);
      throw e;
    }
    return descriptor;
  }

  /** Undoes {@link #attach}. The pages are freed once no reader has the part open. */
  public void detach(long offset, long length) {
    Integer descriptor = descriptorsOfParts.remove(offset);
    if (descriptor != null) {
      mapZeros(address + offset, length, Libc.MAP_FIXED);
      Libc.close(descriptor);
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

  /**
   * Backs a range of the head with pages now, so that a shortage is an exception and not a later
   * SIGBUS.
   */
  public void commit(long offset, long length) throws IOException {
    commit(location.descriptor, offset, offset, length);
  }

  private void commit(int descriptor, long offsetInFile, long offset, long length)
      throws IOException {
    // First, since only this call heeds the advice for huge pages. It also saves a fault for each
    // page. Kernels before 5.14 refuse it.
    Libc.madvise(address + offset, length, Libc.MADV_POPULATE_WRITE);
    int result;
    do {
      result = Libc.fallocate(descriptor, 0, offsetInFile, length);
    } while (result != 0 && Native.getLastError() == Libc.EINTR);
    Errno.check(result, "commit " + length + " bytes of shared memory");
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
      Libc.munmap(address, roundedToHugePages(size));
      Libc.close(location.descriptor);
      descriptorsOfParts.values().forEach(Libc::close);
    }
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      release();
    }
  }
}
