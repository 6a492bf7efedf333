package dev.slipstream.shuffle.transport;

import dev.slipstream.common.Counter;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.shuffle.store.Arena;
import dev.slipstream.shuffle.store.ArenaLayout;
import dev.slipstream.shuffle.store.Piece;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/** Reads an arena that is mapped into this process: a peer's on this host, or our own. */
public final class MappedAccess implements ArenaAccess {
  private final SharedMemory memory;
  private final ArenaLayout layout;
  private final Counter counter;
  private final boolean dropsPages;

  private MappedAccess(SharedMemory memory, Counter counter, boolean dropsPages) {
    this.dropsPages = dropsPages;
    this.memory = memory;
    this.counter = counter;
    layout = new ArenaLayout(memory.size());
  }

  /** Closing the result closes the arena. */
  public static MappedAccess own(Arena arena) {
    return new MappedAccess(arena.memory(), Counter.READ_LOCAL, false);
  }

  static MappedAccess open(Card.Offer offer, boolean dropsPages) throws IOException {
    return new MappedAccess(
        SharedMemory.open(offer.location(), offer.layout().size()), Counter.READ_SHM, dropsPages);
  }

  @Override
  public ArenaLayout layout() {
    return layout;
  }

  @Override
  public Counter counter() {
    return counter;
  }

  /** Small enough to be still in the core's cache when it is verified and deserialized. */
  @Override
  public int batchBytes() {
    return Piece.MAX_BYTES;
  }

  @Override
  public Pending start(ReadList reads) {
    return into -> copy(reads, into);
  }

  private void copy(ReadList reads, byte[] into) throws IOException {
    List<ReadList.Range> ranges = reads.within(layout);
    Objects.checkFromIndexSize(0, reads.bytes(), into.length);
    if (!memory.retain()) {
      throw new IOException("the arena is no longer mapped");
    }
    try {
      long target = Platform.BYTE_ARRAY_OFFSET;
      for (ReadList.Range range : ranges) {
        if (range.fenced()) {
          VarHandle.fullFence();
        }
        Platform.copyMemory(null, memory.address() + range.offset(), into, target, range.length());
        target += range.length();
      }
      if (dropsPages) {
        memory.dropResidentPages();
      }
    } finally {
      memory.release();
    }
  }

  /** Our mapping would keep a dead owner's memory alive. */
  @Override
  public boolean isObsolete() {
    return !memory.location().exists();
  }

  @Override
  public void close() {
    memory.close();
  }
}
