package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.common.metrics.Counter;
import dev.slipstream.shuffle.format.ChunkedInputStream;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads blocks from one arena, one-sidedly and in batches, with the next batch under way while this
 * one is deserialized. All blocks come as one stream.
 *
 * <p>The owner may reuse the memory at any moment, and nothing stops it. Instead no byte of a batch
 * is handed out unless the outputs' generations, read after the data, are unchanged.
 */
public final class ArenaTransport extends ChunkedInputStream implements BlockTransport {
  /** Data, followed in the same reads by the generations of the slots that it belongs to. */
  private record PendingBatch(
      List<DirectoryEntry> slots, int dataBytes, ArenaAccess.PendingRead pending) {}

  private final ReadContext task;
  private final ArenaAccess access;
  private final SliceLocator locator;
  private volatile @Nullable PendingBatch ahead;
  private volatile boolean closed;
  private boolean opened;
  private byte[] buffer = new byte[0];

  public ArenaTransport(ReadContext task, PeerArena arena, List<Block> blocks) {
    this.task = task;
    access = arena.access();
    locator = new SliceLocator(arena, blocks);
  }

  @Override
  public @Nullable InputStream next() {
    boolean first = !opened;
    opened = true;
    return first ? this : null;
  }

  @Override
  public Counter counter() {
    return access.counter();
  }

  @Override
  protected @Nullable ByteBuffer nextChunk() throws IOException {
    long startNanos = System.nanoTime();
    PendingBatch batch = ahead != null ? ahead : startBatch();
    if (batch == null) {
      return null;
    }
    int bytes = batch.dataBytes + batch.slots.size() * Long.BYTES;
    if (buffer.length < bytes) {
      buffer = new byte[bytes + bytes / 4];
    }
    batch.pending.finish(buffer);
    ahead = startBatch();
    if (closed) {
      // The task ended while another thread, such as a script's feeder, was reading.
      close();
    }
    task.countWait(System.nanoTime() - startNanos);
    ByteBuffer generations = ArenaLayout.wrap(buffer).position(batch.dataBytes);
    for (DirectoryEntry slot : batch.slots) {
      if (generations.getLong() != slot.generation()) {
        throw new VerificationException(slot.id() + " has left the arena");
      }
    }
    return ByteBuffer.wrap(buffer, 0, batch.dataBytes);
  }

  private @Nullable PendingBatch startBatch() throws IOException {
    ReadList reads = new ReadList();
    List<DirectoryEntry> slots = new ArrayList<>();
    for (int room = access.batchBytes() - Long.BYTES;
        room > 0;
        room = access.batchBytes() - reads.bytes() - (slots.size() + 1) * Long.BYTES) {
      SliceLocator.Piece piece = locator.next(room);
      if (piece == null) {
        break;
      }
      reads.add(piece.offset(), piece.length());
      if (slots.isEmpty()
          || slots.get(slots.size() - 1).generation() != piece.slot().generation()) {
        slots.add(piece.slot());
      }
    }
    if (slots.isEmpty()) {
      return null;
    }
    int dataBytes = reads.bytes();
    reads.fence();
    slots.forEach(slot -> reads.add(slot.offset(), Long.BYTES));
    return new PendingBatch(slots, dataBytes, access.start(reads));
  }

  @Override
  public void close() {
    closed = true;
    PendingBatch unfinished = ahead;
    if (unfinished != null) {
      unfinished.pending.cancel();
    }
  }
}
