package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.PartitionedRun;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads indexes, a window at a time, to say where in an arena a list of blocks lies, in order. */
final class SliceLocator {
  private static final int INDEX_BYTES_AT_ONCE = 32 * 1024;

  /**
   * Bytes of the output that has this slot.
   *
   * @param blockBytes if a block begins with them, its length; otherwise 0
   */
  record Piece(long offset, int length, DirectoryEntry slot, long blockBytes) {}

  /** A stretch of a run's index in a buffer, where partition 0 would be at {@code origin}. */
  private record IndexCopy(PartitionedRun run, int origin) {}

  private record IndexedBlocks(List<Block> blocks, DirectoryEntry slot, List<IndexCopy> copies) {}

  private final DirectoryLookup lookup;

  /** Each list is of one output, by ascending partition. */
  private final Deque<List<Block>> unlocated;

  private final Deque<Piece> located = new ArrayDeque<>();

  /** Takes blocks that the finished lookup has found. */
  SliceLocator(DirectoryLookup lookup, List<Block> blocks) {
    this.lookup = lookup;
    unlocated = new ArrayDeque<>(Block.byOutput(blocks));
  }

  /** The next bytes. Null if more of the indexes has to be read, which is never inside a block. */
  @Nullable Piece peek() {
    return located.peek();
  }

  /** Takes the next bytes, at most so many. */
  Piece take(int maxBytes) {
    Piece first = located.remove();
    if (first.length <= maxBytes) {
      return first;
    }
    located.addFirst(new Piece(first.offset + maxBytes, first.length - maxBytes, first.slot, 0));
    return new Piece(first.offset, maxBytes, first.slot, first.blockBytes);
  }

  /** Returns null if all blocks have been located. */
  @Nullable MetadataRead readIndexes() throws IOException {
    ReadList reads = new ReadList();
    List<IndexedBlocks> window = new ArrayList<>();
    while (!unlocated.isEmpty() && reads.bytes() < INDEX_BYTES_AT_ONCE) {
      window.add(addIndexReads(unlocated.remove(), reads));
    }
    return window.isEmpty() ? null : new MetadataRead(reads, false, index -> locate(window, index));
  }

  private void locate(List<IndexedBlocks> window, ByteBuffer index) throws IOException {
    List<Arena.Extent> extents = new ArrayList<>();
    for (IndexedBlocks part : window) {
      for (Block block : part.blocks) {
        extents.clear();
        for (IndexCopy copy : part.copies) {
          if (copy.run.covers(block.partition())) {
            int entry = copy.origin + block.partition() * PartitionedRun.ENTRY_BYTES;
            extents.addAll(copy.run.slice(index, entry));
          }
        }

        long blockBytes = 0;
        for (Arena.Extent extent : extents) {
          blockBytes += extent.length();
        }
        for (Arena.Extent extent : extents) {
          located.add(new Piece(extent.offset(), (int) extent.length(), part.slot, blockBytes));
          blockBytes = 0;
        }
      }
    }
  }

  /** Puts back the blocks that lie too far on: an index is read whole between two of them. */
  private IndexedBlocks addIndexReads(List<Block> blocks, ReadList reads) throws IOException {
    PeerArena.Output output = lookup.output(blocks.get(0).output());
    int span = INDEX_BYTES_AT_ONCE / PartitionedRun.ENTRY_BYTES / Math.max(1, output.runs().size());
    int start = blocks.get(0).partition();
    int taken = (int) blocks.stream().takeWhile(each -> each.partition() - start <= span).count();
    if (taken < blocks.size()) {
      unlocated.addFirst(blocks.subList(taken, blocks.size()));
    }
    List<IndexCopy> copies = new ArrayList<>();
    for (PartitionedRun run : output.runs()) {
      int first = Math.max(run.firstPartition(), start);
      int last = Math.min(run.lastPartition(), blocks.get(taken - 1).partition());
      if (first <= last) {
        copies.add(new IndexCopy(run, reads.bytes() - first * PartitionedRun.ENTRY_BYTES));
        run.index(first, last).forEach(piece -> reads.add(piece.offset(), (int) piece.length()));
      }
    }
    return new IndexedBlocks(blocks.subList(0, taken), output.slot(), copies);
  }
}
