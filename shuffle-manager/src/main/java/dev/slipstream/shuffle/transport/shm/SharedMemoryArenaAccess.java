package dev.slipstream.shuffle.transport.shm;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.natives.SharedMemoryReader;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.ReadList;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;

/**
 * Reads an arena on this host: our own through its mapping, or a peer's through descriptors. Only a
 * peer's first segment stays open. The others are open for one batch of reads, so the owner can
 * give them back at any time, and an executor needs few descriptors however many neighbours it has.
 */
public record SharedMemoryArenaAccess(
    Copier copier,
    SharedMemory.Location location,
    ArenaLayout layout,
    Counter counter,
    Runnable closer)
    implements ArenaAccess {
  /** Small enough to be still in the core's cache when it is verified and deserialized. */
  private static final int BATCH_BYTES = 256 * 1024;

  /** The caller closes what this adds to {@code opened}, by segment. */
  @FunctionalInterface
  interface Copier {
    void copy(ReadList.Range range, byte[] into, int at, Map<Integer, SharedMemoryReader> opened)
        throws IOException;
  }

  /** Closing the result closes the arena. */
  public static SharedMemoryArenaAccess own(Arena arena) {
    SharedMemory mapped = arena.memory();
    Copier copier = (range, into, at, opened) -> copy(mapped, range, into, at);
    return new SharedMemoryArenaAccess(
        copier, mapped.location(), arena.layout(), Counter.READ_LOCAL, mapped::close);
  }

  private static void copy(SharedMemory mapped, ReadList.Range range, byte[] into, int at)
      throws IOException {
    Objects.checkFromIndexSize(at, range.length(), into.length);
    if (!mapped.retain()) {
      throw new IOException("the memory is no longer mapped");
    }
    try {
      long target = (long) Platform.BYTE_ARRAY_OFFSET + at;
      Platform.copyMemory(null, mapped.address() + range.offset(), into, target, range.length());
    } finally {
      mapped.release();
    }
  }

  public static SharedMemoryArenaAccess open(ArenaDescriptor offer) throws IOException {
    ArenaLayout layout = offer.layout();
    SharedMemoryReader first = SharedMemoryReader.open(offer.location(), layout.lengthOfSegment(0));
    Copier copier =
        (range, into, at, opened) -> {
          int segment = layout.segmentOf(range.offset());
          if (segment > 0 && !opened.containsKey(segment)) {
            opened.put(segment, openSegment(offer, first, segment));
          }
          long within = range.offset() % layout.segmentBytes();
          opened.getOrDefault(segment, first).read(within, into, at, range.length());
        };
    return new SharedMemoryArenaAccess(
        copier, offer.location(), layout, Counter.READ_SHM, first::close);
  }

  private static SharedMemoryReader openSegment(
      ArenaDescriptor offer, SharedMemoryReader first, int segment) throws IOException {
    byte[] descriptor = new byte[Integer.BYTES];
    first.read(ArenaLayout.descriptorOffset(segment), descriptor, 0, descriptor.length);
    long offset = segment * offer.layout().segmentBytes();
    var part = offer.location().part(offset, ArenaLayout.wrap(descriptor).getInt());
    return SharedMemoryReader.open(part, offer.layout().lengthOfSegment(segment));
  }

  @Override
  public int batchBytes() {
    return BATCH_BYTES;
  }

  @Override
  public PendingRead start(ReadList reads) {
    return into -> {
      Map<Integer, SharedMemoryReader> opened = new HashMap<>();
      try {
        int position = 0;
        for (ReadList.Range range : reads.within(layout)) {
          if (range.fenced()) {
            VarHandle.fullFence();
          }
          copier.copy(range, into, position, opened);
          position += range.length();
        }
      } finally {
        opened.values().forEach(SharedMemoryReader::close);
      }
    };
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
