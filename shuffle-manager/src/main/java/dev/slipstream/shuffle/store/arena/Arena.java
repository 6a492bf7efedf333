package dev.slipstream.shuffle.store.arena;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.natives.AvailableMemory;
import dev.slipstream.natives.SharedMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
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
 * An executor's memory for map output: one {@code memfd} the size of the cap, committed and
 * registered a segment at a time as it is first needed. Any thread may use it.
 */
public final class Arena implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Arena.class);
  private static final int ALIGNMENT = 64;
  private static final long HEADROOM_RESERVE_BYTES = 64 << 20;

  /** Opens a new segment to RDMA reads, and returns the key to it, if it can. */
  @FunctionalInterface
  public interface Registrar {
    Registrar NONE = (address, length) -> OptionalLong.empty();

    OptionalLong register(long address, long length);
  }

  /** An allocated range. It keeps the arena mapped until it is freed. */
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
    if (ByteOrder.nativeOrder() != ByteOrder.LITTLE_ENDIAN) {
      throw new IOException("the arena needs a little-endian processor");
    }
    this.layout = layout;
    this.budget = budget;
    this.registrar = registrar;
    free = new FreeList(layout.dataOffset(), layout.size() - layout.dataOffset());
    int lastSegment = layout.segmentOf(layout.size() - 1);
    segments = IntStream.rangeClosed(0, lastSegment).mapToObj(Segment::new).toList();
    memory = SharedMemory.create("slipstream-" + UUID.randomUUID(), layout.size());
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
    long length = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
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

  void free(Extent extent) {
    synchronized (free) {
      free.giveBack(extent.offset, extent.length);
    }
    usedBytes.addAndGet(-extent.length);
    memory.release();
  }

  private void commit(long offset, long length) throws IOException {
    int last = layout.segmentOf(offset + length - 1);
    for (int index = layout.segmentOf(offset); index <= last; index++) {
      segments.get(index).commit();
    }
  }

  /** The budget cannot know what other processes, or this JVM's other native code, have taken. */
  private static void requireHeadroom(long bytes) throws IOException {
    long reserve = AvailableMemory.untouchedHeapBytes() + HEADROOM_RESERVE_BYTES;
    long headroom = AvailableMemory.ofThisProcess().bytes();
    if (headroom - bytes < reserve) {
      String left = "the host or container has " + (headroom >> 20) + " MiB left";
      throw new IOException(left + ", and the heap may still need " + (reserve >> 20));
    }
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
    ByteBuffer table = memory.view(ArenaLayout.KEY_TABLE_OFFSET, ArenaLayout.KEY_ENTRY_BYTES);
    return ArenaLayout.segmentKey(table.order(ByteOrder.LITTLE_ENDIAN), 0);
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
    private MemoryBudget.@Nullable Claim claim;

    Segment(int index) {
      this.index = index;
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
      long offset = index * layout.segmentBytes();
      long length = Math.min(layout.segmentBytes(), layout.size() - offset);
      requireHeadroom(length);
      MemoryBudget.Claim granted = budget.tryClaim(MemoryBudget.Use.ARENA, length);
      if (granted == null) {
        throw new IOException(budget.describeShortfall(length, "a segment of the arena"));
      }
      try {
        memory.commit(offset, length);
      } catch (IOException e) {
        granted.close();
        throw e;
      }
      claim = granted;
      committedBytes.addAndGet(length);
      OptionalLong key = registrar.register(memory.address() + offset, length);
      if (key.isPresent()) {
        long table = memory.address() + ArenaLayout.KEY_TABLE_OFFSET;
        long entry = table + (long) index * ArenaLayout.KEY_ENTRY_BYTES;
        Platform.putLong(null, entry, key.getAsLong());
        Platform.putLong(null, entry + Long.BYTES, ~key.getAsLong());
      }
    }
  }
}
