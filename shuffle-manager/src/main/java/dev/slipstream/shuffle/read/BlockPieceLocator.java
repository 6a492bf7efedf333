package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.ChecksummedPiece;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.PartitionedRun;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.PeerArena;
import dev.slipstream.shuffle.transport.ReadList;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads indexes, a batch at a time, to say where the pieces of a list of blocks lie, in order. */
final class BlockPieceLocator {
  private static final int SLICES_AT_ONCE = 4096;

  /** Some blocks of one output, by ascending partition. */
  record Wanted(PeerArena.Output output, List<Block> blocks) {}

  /** A piece, and how much of its block comes after it. */
  record Planned(ChecksummedPiece piece, DirectoryEntry slot, long bytesAfter) {
    boolean endsBlock() {
      return bytesAfter == 0;
    }
  }

  /** A stretch of a run's index, from the entry of {@code firstPartition} on, in a buffer. */
  private record IndexCopy(PartitionedRun run, int firstPartition, int position) {}

  private final ArenaAccess access;
  private final Deque<Wanted> unplanned;
  private final Deque<Planned> planned = new ArrayDeque<>();

  BlockPieceLocator(ArenaAccess access, List<Wanted> wanted) {
    this.access = access;
    unplanned = new ArrayDeque<>(wanted);
  }

  /** Returns the next piece if there is one and it is no longer than {@code maxBytes}. */
  @Nullable Planned next(int maxBytes) throws IOException {
    if (planned.isEmpty() && !unplanned.isEmpty()) {
      planMore();
    }
    Planned first = planned.peek();
    return first != null && first.piece.length() <= maxBytes ? planned.remove() : null;
  }

  private void planMore() throws IOException {
    List<Wanted> window = takeWindow();
    ReadList reads = new ReadList();
    List<List<IndexCopy>> copies =
        window.stream().map(wanted -> addIndexReads(wanted, reads)).toList();
    ByteBuffer index = ArenaLayout.wrap(access.read(reads));
    for (int at = 0; at < window.size(); at++) {
      for (Block block : window.get(at).blocks) {
        plan(block, window.get(at).output.slot(), copies.get(at), index);
      }
    }
  }

  private List<Wanted> takeWindow() {
    List<Wanted> window = new ArrayList<>();
    for (int slices = 0; slices < SLICES_AT_ONCE && !unplanned.isEmpty(); ) {
      Wanted wanted = unplanned.remove();
      int runs = Math.max(1, wanted.output.runs().size());
      // An index is read whole between two blocks, however many empty ones lie there.
      int first = wanted.blocks.get(0).partition();
      int blocks = 1;
      while (blocks < wanted.blocks.size()
          && wanted.blocks.get(blocks).partition() - first < SLICES_AT_ONCE / runs) {
        blocks++;
      }
      if (blocks < wanted.blocks.size()) {
        unplanned.addFirst(
            new Wanted(wanted.output, wanted.blocks.subList(blocks, wanted.blocks.size())));
        wanted = new Wanted(wanted.output, wanted.blocks.subList(0, blocks));
      }
      window.add(wanted);
      slices += (wanted.blocks.get(blocks - 1).partition() - first + 1) * runs;
    }
    return window;
  }

  private static List<IndexCopy> addIndexReads(Wanted wanted, ReadList reads) {
    List<IndexCopy> copies = new ArrayList<>();
    for (PartitionedRun run : wanted.output.runs()) {
      int first = Math.max(run.firstPartition(), wanted.blocks.get(0).partition());
      int last =
          Math.min(run.lastPartition(), wanted.blocks.get(wanted.blocks.size() - 1).partition());
      if (first <= last) {
        copies.add(
            new IndexCopy(
                run,
                first,
                reads.add(run.entryOffset(first), PartitionedRun.indexBytes(first, last))));
      }
    }
    return copies;
  }

  private void plan(Block block, DirectoryEntry slot, List<IndexCopy> copies, ByteBuffer index)
      throws VerificationException {
    List<ChecksummedPiece> pieces = new ArrayList<>();
    for (IndexCopy copy : copies) {
      if (copy.run.covers(block.partition())) {
        int entry =
            copy.position + (block.partition() - copy.firstPartition) * PartitionedRun.ENTRY_BYTES;
        copy.run.addPieces(block.output(), block.partition(), index, entry, pieces);
      }
    }
    if (pieces.isEmpty()) {
      throw new VerificationException("the index has no bytes for " + block.id());
    }
    long bytesAfter = 0;
    for (ChecksummedPiece piece : pieces) {
      bytesAfter += piece.length();
    }
    for (ChecksummedPiece piece : pieces) {
      bytesAfter -= piece.length();
      planned.add(new Planned(piece, slot, bytesAfter));
    }
  }
}
