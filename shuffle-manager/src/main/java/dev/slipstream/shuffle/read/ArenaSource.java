package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.PeerArena;
import dev.slipstream.shuffle.transport.ReadList;
import dev.slipstream.shuffle.transport.shm.SharedMemoryArenaAccess;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Reads blocks from an arena, one-sidedly and in batches, with the next batch under way while this
 * one is deserialized.
 *
 * <p>The owner may reuse the memory at any moment, and nothing stops it. Instead no byte of a batch
 * is handed out unless the outputs' generations, read after the data, are unchanged, and each piece
 * has its checksum.
 */
final class ArenaSource implements BlockSource {
  /**
   * Pieces, followed in the same reads by the generations of their slots.
   *
   * @param dataBytes the length of the pieces alone
   */
  private record PieceBatch(
      List<BlockPieceLocator.Planned> pieces,
      List<DirectoryEntry> slots,
      int dataBytes,
      ArenaAccess.PendingRead pending) {}

  private final ShuffleReadContext task;
  private final PeerArena arena;
  private final ArenaAccess access;
  private final List<Block> blocks;
  private final BlockPieceLocator planner;
  private volatile @Nullable PieceBatch ahead;
  private volatile boolean closed;
  private List<BlockPieceLocator.Planned> pieces = List.of();
  private int nextPiece;
  private byte[] buffer = new byte[0];
  private int position;
  private int blockIndex = -1;
  private long deliveredBytes;
  private boolean blockEnded = true;
  private long waitedNanos;

  ArenaSource(ShuffleReadContext task, PeerArena arena, List<BlockPieceLocator.Wanted> wanted) {
    this.task = task;
    this.arena = arena;
    access = arena.access();
    blocks = wanted.stream().flatMap(output -> output.blocks().stream()).toList();
    planner = new BlockPieceLocator(access, wanted);
  }

  @Override
  public boolean nextBlock() {
    if (blockIndex + 1 == blocks.size()) {
      return false;
    }
    blockIndex++;
    deliveredBytes = 0;
    blockEnded = false;
    return true;
  }

  @Override
  public boolean nextChunk(Chunk chunk) throws Abandoned {
    if (blockEnded) {
      return false;
    }
    if (nextPiece == pieces.size()) {
      try {
        receiveBatch();
      } catch (IOException e) {
        arena.forget(blocks.get(0).output().shuffleId());
        throw new Abandoned(blocks.subList(blockIndex, blocks.size()), deliveredBytes, e);
      }
    }
    BlockPieceLocator.Planned planned = pieces.get(nextPiece++);
    int length = planned.piece().length();
    chunk.set(buffer, position, length);
    position += length;
    deliveredBytes += length;
    blockEnded = planned.endsBlock();
    return true;
  }

  @Override
  public long bytesAfterChunk() {
    return pieces.get(nextPiece - 1).bytesAfter();
  }

  private void receiveBatch() throws IOException {
    long startNanos = System.nanoTime();
    PieceBatch batch = ahead;
    if (batch == null) {
      batch = Objects.requireNonNull(startBatch(), "a block has no pieces");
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
    countWait(System.nanoTime() - startNanos);

    verify(batch);
    pieces = batch.pieces;
    nextPiece = 0;
    position = 0;
    count(batch);
  }

  private @Nullable PieceBatch startBatch() throws IOException {
    ReadList reads = new ReadList();
    List<BlockPieceLocator.Planned> batch = new ArrayList<>();
    List<DirectoryEntry> slots = new ArrayList<>();
    // The first piece is taken whatever its size; later ones leave room for the generations.
    for (var planned = planner.next(Integer.MAX_VALUE);
        planned != null;
        planned =
            planner.next(access.batchBytes() - reads.bytes() - (slots.size() + 1) * Long.BYTES)) {
      batch.add(planned);
      reads.add(planned.piece().offset(), planned.piece().length());
      if (slots.isEmpty()
          || slots.get(slots.size() - 1).offset() != planned.slot().offset()
          || slots.get(slots.size() - 1).generation() != planned.slot().generation()) {
        slots.add(planned.slot());
      }
    }
    if (batch.isEmpty()) {
      return null;
    }
    int dataBytes = reads.bytes();
    reads.fence();
    slots.forEach(slot -> reads.add(slot.offset(), Long.BYTES));
    return new PieceBatch(batch, slots, dataBytes, access.start(reads));
  }

  private void verify(PieceBatch batch) throws VerificationException {
    ByteBuffer generations = ArenaLayout.wrap(buffer).position(batch.dataBytes);
    for (DirectoryEntry slot : batch.slots) {
      if (generations.getLong() != slot.generation()) {
        throw new VerificationException(slot.id() + " has left the arena");
      }
    }
    int start = 0;
    for (BlockPieceLocator.Planned planned : batch.pieces) {
      planned.piece().verify(buffer, start, planned.slot().id());
      start += planned.piece().length();
    }
  }

  /** The metric is in milliseconds, and most waits are far shorter than one. */
  private void countWait(long nanos) {
    long millisBefore = TimeUnit.NANOSECONDS.toMillis(waitedNanos);
    waitedNanos += nanos;
    task.metrics().incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(waitedNanos) - millisBefore);
  }

  /** As in Spark, what comes from this host is local. */
  private void count(PieceBatch batch) {
    long blocksEnded = batch.pieces.stream().filter(BlockPieceLocator.Planned::endsBlock).count();
    task.counters().add(access.counter(), batch.dataBytes);
    if (access instanceof SharedMemoryArenaAccess) {
      task.metrics().incLocalBytesRead(batch.dataBytes);
      task.metrics().incLocalBlocksFetched(blocksEnded);
    } else {
      task.metrics().incRemoteBytesRead(batch.dataBytes);
      task.metrics().incRemoteBlocksFetched(blocksEnded);
    }
  }

  @Override
  public void close() {
    closed = true;
    PieceBatch unfinished = ahead;
    if (unfinished != null) {
      unfinished.pending.cancel();
    }
  }
}
