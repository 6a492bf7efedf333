package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.OverlappingTransport;
import dev.slipstream.shuffle.transport.OwnerRequests;
import dev.slipstream.shuffle.transport.ReadContext;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The one-sided reads that bring one owner's blocks from its arena: directory entries, manifests,
 * indexes, and then batches of data.
 *
 * <p>The owner may reuse the memory at any moment, and nothing stops it. Instead no byte of a batch
 * is handed out unless the outputs' generations, read after the data, are unchanged.
 */
public final class ArenaRequests implements OwnerRequests {
  /** Where each batch of a transport is copied in its turn. */
  private static final class BatchBuffer {
    private byte[] bytes = new byte[0];

    byte[] withRoom(int length) {
      if (bytes.length < length) {
        bytes = new byte[length + length / 4];
      }
      return bytes;
    }
  }

  private final ArenaAccess access;
  private final List<Block> blocks;
  private final BatchBuffer buffer;
  private final DirectoryLookup lookup;
  private @Nullable SliceLocator locator;
  private boolean awaitsMetadata;

  private ArenaRequests(PeerArena arena, List<Block> blocks, BatchBuffer buffer) {
    access = arena.access();
    this.blocks = blocks;
    this.buffer = buffer;
    lookup = arena.newLookup(blocks);
  }

  /** The arenas are all reached in the same way. Blocks that turn out not to be there are left. */
  public static BlockTransport transport(
      ReadContext task, Function<Block, PeerArena> arenas, List<Block> blocks) {
    ArenaAccess any = arenas.apply(blocks.get(0)).access();
    BatchBuffer buffer = new BatchBuffer();
    return new OverlappingTransport(
        task,
        any.counter(),
        any.windowBytes(),
        blocks,
        owned -> new ArenaRequests(arenas.apply(owned.get(0)), owned, buffer));
  }

  @Override
  public @Nullable OwnerRequest next() throws IOException {
    if (awaitsMetadata) {
      return null;
    }
    if (locator == null) {
      MetadataRead read = lookup.next();
      if (read != null) {
        return new MetadataRequest(read);
      }
      List<Block> found = blocks.stream().filter(block -> lookup.has(block.output())).toList();
      if (found.size() < blocks.size() && !access.isRemote()) {
        // The router has seen it there. To skip it would change the order of the owner's blocks.
        throw new VerificationException("an output has left the arena");
      }
      locator = new SliceLocator(lookup, found);
    }
    if (locator.peek() != null) {
      return new DataRequest(locator);
    }
    MetadataRead read = locator.readIndexes();
    return read == null ? null : new MetadataRequest(read);
  }

  @Override
  public boolean lacks(Block block) {
    return locator != null && !lookup.has(block.output());
  }

  private abstract static class ArenaRequest implements OwnerRequest {
    private volatile ArenaAccess.@Nullable PendingRead pending;

    abstract ArenaAccess.PendingRead begin() throws IOException;

    ArenaAccess.PendingRead pending() throws IOException {
      ArenaAccess.PendingRead begun = pending != null ? pending : begin();
      pending = begun;
      return begun;
    }

    @Override
    public boolean tryStart() throws IOException {
      return pending().tryPost();
    }

    @Override
    public boolean isAnswered(Duration patience) throws IOException {
      return pending().poll(patience);
    }

    @Override
    public void cancel() {
      Optional.ofNullable(pending).ifPresent(ArenaAccess.PendingRead::cancel);
    }
  }

  private final class MetadataRequest extends ArenaRequest {
    private final MetadataRead read;

    MetadataRequest(MetadataRead read) {
      this.read = read;
      awaitsMetadata = true;
    }

    @Override
    public int bytes() {
      return read.reads().bytes() + (read.isLookup() ? ArenaLayout.KEY_TABLE_BYTES : 0);
    }

    @Override
    ArenaAccess.PendingRead begin() throws IOException {
      return read.start(access);
    }

    @Override
    public ByteBuffer take() throws IOException {
      read.finish(pending());
      awaitsMetadata = false;
      return ByteBuffer.allocate(0);
    }
  }

  /** Data, followed in the same reads by the generations of the slots that it belongs to. */
  private final class DataRequest extends ArenaRequest {
    private final ReadList reads = new ReadList();
    private final List<DirectoryEntry> slots = new ArrayList<>();
    private final int dataBytes;
    private final boolean endsInsideBlock;

    DataRequest(SliceLocator from) {
      SliceLocator.Piece next = from.peek();
      while (next != null && room() > 0 && (slots.isEmpty() || !endsBefore(next))) {
        SliceLocator.Piece piece = from.take(room());
        reads.add(piece.offset(), piece.length());
        if (slots.isEmpty()
            || slots.get(slots.size() - 1).generation() != piece.slot().generation()) {
          slots.add(piece.slot());
        }
        next = from.peek();
      }
      endsInsideBlock = next != null && next.blockBytes() == 0;

      dataBytes = reads.bytes();
      reads.fence();
      slots.forEach(slot -> reads.add(slot.offset(), Long.BYTES));
    }

    /**
     * Remote owners can take turns only where a batch ends with a block. Others fill their batches.
     */
    private boolean endsBefore(SliceLocator.Piece next) {
      return access.isRemote() && next.blockBytes() > room();
    }

    private int room() {
      return access.batchBytes() - reads.bytes() - (slots.size() + 1) * Long.BYTES;
    }

    @Override
    public int bytes() {
      return reads.bytes();
    }

    @Override
    ArenaAccess.PendingRead begin() throws IOException {
      return access.start(reads);
    }

    @Override
    public ByteBuffer take() throws IOException {
      byte[] copy = buffer.withRoom(reads.bytes());
      pending().finish(copy);
      ByteBuffer generations = ArenaLayout.wrap(copy).position(dataBytes);
      for (DirectoryEntry slot : slots) {
        if (generations.getLong() != slot.generation()) {
          throw new VerificationException(slot.id() + " has left the arena");
        }
      }
      return ByteBuffer.wrap(copy, 0, dataBytes);
    }

    @Override
    public boolean endsInsideBlock() {
      return endsInsideBlock;
    }
  }
}
