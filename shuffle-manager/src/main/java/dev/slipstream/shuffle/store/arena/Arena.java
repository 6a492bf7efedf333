package dev.slipstream.shuffle.store.arena;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.natives.AvailableMemory;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.MemoryRegion;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's memory for map output: one range of addresses the size of the cap, which gets its
 * pages a segment at a time. Each segment is a {@code memfd} of its own, because a sealed one
 * cannot give pages back in any other way than by being closed. Any thread may use it.
 */
public final class Arena implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Arena.class);
  private static final int ALIGNMENT = 64;

  /** Beyond what the heap may still take, the arena grows only while this much is left. */
  private static final long RESERVE_TO_GROW_BYTES = 96 << 20;

  /** With less than this left beyond that, it should shrink. */
  private static final long RESERVE_TO_STAY_BYTES = 64 << 20;

  /** Opens a new segment to RDMA reads, if it can. */
  @FunctionalInterface
  public interface Registrar {
    Registrar NONE = (address, length) -> null;

    @Nullable MemoryRegion register(long address, long length);
  }

  /** A range of the arena. An allocated one keeps the arena mapped until it is freed. */
  public record Extent(long offset, long length) {}

  private final ArenaLayout layout;
  private final SharedMemory memory;
  private final MemoryBudget budget;
  private final Registrar registrar;
  private final byte[] token = new byte[ArenaLayout.TOKEN_BYTES];
  private final FreeList free;
  private final AtomicLong usedBytes = new AtomicLong();
  private final AtomicLong committedBytes = new AtomicLong();
  private final AtomicReference<String> commitFailure = new AtomicReference<>();
  private final List<Segment> segments;

  public Arena(ArenaLayout layout, MemoryBudget budget, Registrar registrar) throws IOException {
    this.layout = layout;
    this.budget = budget;
    this.registrar = registrar;
    free = new FreeList(layout.dataOffset(), layout.size() - layout.dataOffset());
    int lastSegment = layout.segmentOf(layout.size() - 1);
    segments = IntStream.rangeClosed(0, lastSegment).mapToObj(Segment::new).toList();
    String name = "slipstream-" + UUID.randomUUID();
    memory = SharedMemory.create(name, layout.size(), layout.lengthOfSegment(0));
    try {
      commit(0, layout.dataOffset());
    } catch (IOException e) {
      close();
      throw e;
    }
    new SecureRandom().nextBytes(token);
    memory.view(ArenaLayout.TOKEN_OFFSET, token.length).put(token);
  }

  /** Returns null if there is no room. It never waits for any. */
  @Nullable Extent allocate(long bytes) {
    long length = aligned(bytes);
    Extent extent;
    synchronized (free) {
      long offset = free.take(length);
      // A closed arena has no use for the range again.
      if (offset == FreeList.NO_ROOM || !memory.retain()) {
        return null;
      }
      extent = new Extent(offset, length);
    }
    usedBytes.addAndGet(length);
    try {
      commit(extent.offset, length);
      return extent;
    } catch (IOException e) {
      if (commitFailure.compareAndSet(null, String.valueOf(e.getMessage()))) {
        LOG.warn("Map output goes to files although the cap has room: {}", e.getMessage());
      }
      free(extent);
      return null;
    }
  }

  private static long aligned(long bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }

  /** Frees what an extent has beyond so many bytes, and returns the rest. */
  Extent shorten(Extent extent, long bytes) {
    long kept = Math.min(extent.length, aligned(bytes));
    if (kept < extent.length) {
      giveBack(extent.offset + kept, extent.length - kept);
    }
    return new Extent(extent.offset, kept);
  }

  void free(Extent extent) {
    giveBack(extent.offset, extent.length);
    memory.release();
  }

  private void giveBack(long offset, long length) {
    synchronized (free) {
      free.giveBack(offset, length);
    }
    usedBytes.addAndGet(-length);
  }

  /** Whether it has pages beyond those of the segments that hold its directory. */
  public boolean canShrink() {
    return committedBytes()
        > (layout.segmentOf(layout.dataOffset() - 1) + 1) * layout.segmentBytes();
  }

  /** Gives the pages of all empty segments back to the kernel. */
  public void shrink() {
    if (!memory.retain()) {
      return;
    }
    // An allocation has its range before it commits it, so this lock keeps the two apart.
    synchronized (free) {
      segments.stream()
          .filter(each -> free.isFree(each.offset, each.length))
          .forEach(Segment::release);
    }
    memory.release();
  }

  private void commit(long offset, long length) throws IOException {
    int last = layout.segmentOf(offset + length - 1);
    for (int index = layout.segmentOf(offset); index <= last; index++) {
      segments.get(index).commit();
    }
  }

  /** Says how short the host or container is of memory, if the arena should give some back. */
  public static Optional<String> memoryShortage() {
    return shortage(RESERVE_TO_STAY_BYTES);
  }

  /** The budget cannot know what other processes, or this JVM's other native code, have taken. */
  private static Optional<String> shortage(long reserveBytes) {
    long heap = AvailableMemory.untouchedHeapBytes();
    long headroom = AvailableMemory.ofThisProcess().bytes();
    String why = "the host or container has %d MiB left, and the heap may still need %d";
    return headroom - reserveBytes < heap
        ? Optional.of(why.formatted(headroom >> 20, heap >> 20))
        : Optional.empty();
  }

  /** Why the arena first stopped short of its cap, if it has. */
  public Optional<String> commitFailure() {
    return Optional.ofNullable(commitFailure.get());
  }

  public ArenaLayout layout() {
    return layout;
  }

  public SharedMemory memory() {
    return memory;
  }

  /** The secret that admits a peer, and by which it knows this arena from any other. */
  public byte[] token() {
    return token.clone();
  }

  /** The RDMA key to the header and the directory, if they could be registered. */
  public OptionalLong firstKey() {
    MemoryRegion region = segments.get(0).region;
    return region == null ? OptionalLong.empty() : OptionalLong.of(region.remote().key());
  }

  public long usedBytes() {
    return usedBytes.get();
  }

  public long committedBytes() {
    return committedBytes.get();
  }

  /** Refuses new allocations. The memory goes when the last extent is freed. */
  @Override
  public void close() {
    memory.close();
    segments.forEach(Segment::refund);
  }

  /** Each has its own lock, so that tasks touch fresh pages in parallel. */
  private final class Segment {
    private final int index;
    private final long offset;
    private final long length;
    private MemoryBudget.@Nullable Claim claim;
    private @Nullable MemoryRegion region;

    Segment(int index) {
      this.index = index;
      offset = index * layout.segmentBytes();
      length = layout.lengthOfSegment(index);
    }

    synchronized void refund() {
      if (claim != null) {
        claim.close();
      }
    }

    synchronized void commit() throws IOException {
      if (claim != null) {
        return;
      }
      Optional<String> shortage = shortage(length + RESERVE_TO_GROW_BYTES);
      if (shortage.isPresent()) {
        throw new IOException(shortage.get());
      }
      MemoryBudget.Claim granted = budget.tryClaim(MemoryBudget.Use.ARENA, length);
      if (granted == null) {
        throw new IOException(budget.describeShortfall(length, "a segment of the arena"));
      }
      try {
        if (index == 0) {
          memory.commit(0, length);
        } else {
          long entry = memory.address() + ArenaLayout.descriptorOffset(index);
          Platform.putInt(null, entry, memory.attach(offset, length));
        }
      } catch (IOException e) {
        granted.close();
        throw e;
      }
      claim = granted;
      committedBytes.addAndGet(length);
      region = registrar.register(memory.address() + offset, length);
      if (region != null) {
        publishKey(region.remote().key(), ~region.remote().key());
      }
    }

    synchronized void release() {
      if (claim == null) {
        return;
      }
      if (region != null) {
        publishKey(0, 0);
        region.close();
        region = null;
      }
      memory.detach(offset, length);
      committedBytes.addAndGet(-length);
      claim.close();
      claim = null;
    }

    private void publishKey(long key, long complement) {
      long table = memory.address() + ArenaLayout.KEY_TABLE_OFFSET;
      long entry = table + (long) index * ArenaLayout.KEY_ENTRY_BYTES;
      Platform.putLong(null, entry, key);
      Platform.putLong(null, entry + Long.BYTES, complement);
    }
  }
}
