package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.PartitionedRun;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads indexes, a window at a time, to say where in an arena a list of blocks lies, in order. */
final class SliceLocator {
  private static final int SLICES_AT_ONCE = 4096;

  /** Bytes of the output that has this slot. */
  record Piece(long offset, int length, DirectoryEntry slot) {}

  /** A stretch of a run's index, from the entry of {@code firstPartition} on, in a buffer. */
  private record IndexCopy(PartitionedRun run, int firstPartition, int position) {}

  private final ArenaAccess access;
  private final Map<Long, PeerArena.Output> outputs;

  /** Each list is of one output, by ascending partition. */
  private final Deque<List<Block>> unlocated;

  private final Deque<Piece> located = new ArrayDeque<>();

  SliceLocator(ArenaAccess access, Map<Long, PeerArena.Output> outputs, List<Block> blocks) {
    this.access = access;
    this.outputs = outputs;
    unlocated = new ArrayDeque<>(Block.byOutput(blocks));
  }

  /** Returns the next bytes, at most so many, or null if there are no more. */
  @Nullable Piece next(int maxBytes) throws IOException {
    while (located.isEmpty() && !unlocated.isEmpty()) {
      locateMore();
    }
    Piece first = located.poll();
    if (first == null || first.length <= maxBytes) {
      return first;
    }
    located.addFirst(new Piece(first.offset + maxBytes, first.length - maxBytes, first.slot));
    return new Piece(first.offset, maxBytes, first.slot);
  }

  private PeerArena.Output outputOf(List<Block> blocks) {
    return Objects.requireNonNull(outputs.get(blocks.get(0).output().mapId()));
  }

  private void locateMore() throws IOException {
    List<List<Block>> window = takeWindow();
    ReadList reads = new ReadList();
    List<List<IndexCopy>> copies = new ArrayList<>();
    for (List<Block> blocks : window) {
      copies.add(addIndexReads(blocks, reads));
    }
    ByteBuffer index = ArenaLayout.wrap(access.read(reads));
    for (int at = 0; at < window.size(); at++) {
      DirectoryEntry slot = outputOf(window.get(at)).slot();
      for (Block block : window.get(at)) {
        for (IndexCopy copy : copies.get(at)) {
          if (copy.run.covers(block.partition())) {
            int entry =
                copy.position
                    + (block.partition() - copy.firstPartition) * PartitionedRun.ENTRY_BYTES;
            for (Arena.Extent piece : copy.run.slice(index, entry)) {
              located.add(new Piece(piece.offset(), (int) piece.length(), slot));
            }
          }
        }
      }
    }
  }

  private List<List<Block>> takeWindow() {
    List<List<Block>> window = new ArrayList<>();
    for (int slices = 0; slices < SLICES_AT_ONCE && !unlocated.isEmpty(); ) {
      List<Block> blocks = unlocated.remove();
      int runs = Math.max(1, outputOf(blocks).runs().size());
      // An index is read whole between two blocks, however many empty ones lie there.
      int first = blocks.get(0).partition();
      int taken = 1;
      while (taken < blocks.size()
          && blocks.get(taken).partition() - first < SLICES_AT_ONCE / runs) {
        taken++;
      }
      if (taken < blocks.size()) {
        unlocated.addFirst(blocks.subList(taken, blocks.size()));
      }
      window.add(blocks.subList(0, taken));
      slices += (blocks.get(taken - 1).partition() - first + 1) * runs;
    }
    return window;
  }

  private List<IndexCopy> addIndexReads(List<Block> blocks, ReadList reads) throws IOException {
    List<IndexCopy> copies = new ArrayList<>();
    BlockRange range = Block.rangeOf(blocks);
    for (PartitionedRun run : outputOf(blocks).runs()) {
      int first = Math.max(run.firstPartition(), range.start());
      int last = Math.min(run.lastPartition(), range.end() - 1);
      if (first <= last) {
        copies.add(new IndexCopy(run, first, reads.bytes()));
        run.index(first, last).forEach(piece -> reads.add(piece.offset(), (int) piece.length()));
      }
    }
    return copies;
  }
}
