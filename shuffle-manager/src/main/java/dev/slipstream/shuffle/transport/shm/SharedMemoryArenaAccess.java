package dev.slipstream.shuffle.transport.shm;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.natives.SharedMemoryReader;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.ChecksummedPiece;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.ArenaDescriptor;
import dev.slipstream.shuffle.transport.ReadList;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/** Reads an arena on this host: our own through its mapping, or a peer's through a descriptor. */
public record SharedMemoryArenaAccess(
    Memory memory,
    SharedMemory.Location location,
    ArenaLayout layout,
    Counter counter,
    Runnable closer)
    implements ArenaAccess {
  @FunctionalInterface
  interface Memory {
    void read(long offset, byte[] into, int start, int length) throws IOException;
  }

  /** Closing the result closes the arena. */
  public static SharedMemoryArenaAccess own(Arena arena) {
    SharedMemory mapped = arena.memory();
    return new SharedMemoryArenaAccess(
        (offset, into, start, length) -> copy(mapped, offset, into, start, length),
        mapped.location(),
        arena.layout(),
        Counter.READ_LOCAL,
        mapped::close);
  }

  public static SharedMemoryArenaAccess open(ArenaDescriptor offer) throws IOException {
    SharedMemoryReader peer = SharedMemoryReader.open(offer.location(), offer.layout().size());
    return new SharedMemoryArenaAccess(
        peer::read, offer.location(), offer.layout(), Counter.READ_SHM, peer::close);
  }

  private static void copy(SharedMemory mapped, long offset, byte[] into, int start, int length)
      throws IOException {
    Objects.checkFromIndexSize(start, length, into.length);
    if (!mapped.retain()) {
      throw new IOException("the arena is no longer mapped");
    }
    try {
      Platform.copyMemory(
          null, mapped.address() + offset, into, (long) Platform.BYTE_ARRAY_OFFSET + start, length);
    } finally {
      mapped.release();
    }
  }

  /** Small enough to be still in the core's cache when it is verified and deserialized. */
  @Override
  public int batchBytes() {
    return ChecksummedPiece.MAX_BYTES;
  }

  @Override
  public PendingRead start(ReadList reads) {
    return into -> {
      int position = 0;
      for (ReadList.Range range : reads.within(layout)) {
        if (range.fenced()) {
          VarHandle.fullFence();
        }
        memory.read(range.offset(), into, position, range.length());
        position += range.length();
      }
    };
  }

  /** Our descriptor would keep a dead owner's memory alive. */
  @Override
  public boolean isObsolete() {
    return !location.exists();
  }

  @Override
  public void close() {
    closer.run();
  }
}
