package dev.slipstream.shuffle.transport.shm;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.ReadList;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/** Reads an arena on this host: our own through its mapping, or a peer's through descriptors. */
public record SharedMemoryArenaAccess(
    Copier copier,
    SharedMemory.Location location,
    ArenaLayout layout,
    Counter counter,
    Runnable closer)
    implements ArenaAccess {
  /** Small enough to be still in the core's cache when it is verified and deserialized. */
  private static final int BATCH_BYTES = 256 * 1024;

  @FunctionalInterface
  interface Copier {
    void copy(List<ReadList.Range> ranges, byte[] into) throws IOException;
  }

  /** Closing the result closes the arena. */
  public static SharedMemoryArenaAccess own(Arena arena) {
    SharedMemory mapped = arena.memory();
    return new SharedMemoryArenaAccess(
        (ranges, into) -> copy(mapped, ranges, into),
        mapped.location(),
        arena.layout(),
        Counter.READ_LOCAL,
        mapped::close);
  }

  public static SharedMemoryArenaAccess open(ArenaDescriptor offer) throws IOException {
    PeerSegments peer = new PeerSegments(offer.location(), offer.layout());
    return new SharedMemoryArenaAccess(
        peer::copy, offer.location(), offer.layout(), Counter.READ_SHM, peer::close);
  }

  private static void copy(SharedMemory mapped, List<ReadList.Range> ranges, byte[] into)
      throws IOException {
    if (!mapped.retain()) {
      throw new IOException("the arena is no longer mapped");
    }
    try {
      int position = 0;
      for (ReadList.Range range : ranges) {
        if (range.fenced()) {
          VarHandle.fullFence();
        }
        Objects.checkFromIndexSize(position, range.length(), into.length);
        long target = (long) Platform.BYTE_ARRAY_OFFSET + position;
        Platform.copyMemory(null, mapped.address() + range.offset(), into, target, range.length());
        position += range.length();
      }
    } finally {
      mapped.release();
    }
  }

  @Override
  public int batchBytes() {
    return BATCH_BYTES;
  }

  @Override
  public PendingRead start(ReadList reads) {
    return into -> copier.copy(reads.within(layout), into);
  }

  /** Our descriptor would keep the first segment of a dead owner alive. */
  @Override
  public boolean isObsolete() {
    return !location.exists();
  }

  @Override
  public void close() {
    closer.run();
  }
}
