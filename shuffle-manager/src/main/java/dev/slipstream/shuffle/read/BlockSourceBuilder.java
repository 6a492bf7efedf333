package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.transport.PeerArena;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongFunction;

/** Gathers neighbouring blocks that go the same way into one source. Nothing is read till then. */
final class BlockSourceBuilder {
  /** A batch of an arena with room to grow, or a copy of a file's block with a codec's buffers. */
  private static final long BUFFER_BYTES = 5 << 18;

  private final ShuffleReadContext task;
  private final List<LongFunction<BlockSource>> sources = new ArrayList<>();
  private final List<Block> fetched = new ArrayList<>();
  private final Deque<RendezvousStreams.Order> orders = new ArrayDeque<>();
  private long reportedBytes;
  private long orderedBytes;
  private boolean mayUseMessages;

  BlockSourceBuilder(ShuffleReadContext task) {
    this.task = task;
  }

  /** Takes blocks of one owner, and those of its outputs that were found in its arena. */
  BlockSourceBuilder add(
      PeerAccess owner, List<Block> blocks, Map<Long, PeerArena.Output> inMemory) {
    List<BlockPieceLocator.Wanted> fromArena = null;
    List<Block> fromFiles = null;
    reportedBytes += reportedBytes(blocks);
    FileTransferClient remote = owner.files();
    mayUseMessages |= remote != null;
    for (List<Block> ofOutput : Block.byOutput(blocks)) {
      MapOutputId id = ofOutput.get(0).output();
      PeerArena.Output output = inMemory.get(id.mapId());
      if (output != null) {
        fromFiles = null;
        fromArena = fromArena != null ? fromArena : newArenaSource(owner);
        fromArena.add(new BlockPieceLocator.Wanted(output, ofOutput));
      } else if (HostLocalFileStreams.exist(task, owner, id)) {
        fromArena = null;
        fromFiles = fromFiles != null ? fromFiles : newFileSource(owner);
        fromFiles.addAll(ofOutput);
      } else if (remote != null) {
        RendezvousStreams.Order.place(orders, remote, ofOutput, task.inBatches());
        orderedBytes += reportedBytes(ofOutput);
      } else {
        fetched.addAll(ofOutput);
      }
    }
    return this;
  }

  private List<BlockPieceLocator.Wanted> newArenaSource(PeerAccess owner) {
    List<BlockPieceLocator.Wanted> wanted = new ArrayList<>();
    sources.add(skip -> new ArenaSource(task, Objects.requireNonNull(owner.arena()), wanted));
    return wanted;
  }

  private List<Block> newFileSource(PeerAccess owner) {
    List<Block> blocks = new ArrayList<>();
    sources.add(skip -> new StreamSource(new HostLocalFileStreams(task, owner, blocks), skip));
    return blocks;
  }

  /** The most that the sources hold on the heap at a time, apart from Spark's own fetch. */
  long maxBufferBytes() {
    return BUFFER_BYTES + (mayUseMessages ? RendezvousStreams.MAX_BUFFER_BYTES : 0);
  }

  /** Whether owners would have to be asked for more than half of the bytes. */
  boolean areMostlyFetched() {
    return 2 * (reportedBytes(fetched) + orderedBytes) > reportedBytes;
  }

  private static long reportedBytes(List<Block> blocks) {
    long bytes = 0;
    for (Block block : blocks) {
      bytes += block.reportedSize();
    }
    return bytes;
  }

  /**
   * Starts the fetch, which is read last and runs while the others are read.
   *
   * @param bytesToSkip makes sense only for a single block that is not read from an arena
   */
  List<BlockSource> open(long bytesToSkip) {
    List<BlockSource> opened = new ArrayList<>();
    sources.forEach(source -> opened.add(source.apply(bytesToSkip)));
    if (!orders.isEmpty()) {
      opened.add(new StreamSource(new RendezvousStreams(task, orders), bytesToSkip));
    }
    if (!fetched.isEmpty()) {
      opened.add(new StreamSource(new SparkFetchStreams(task, fetched), bytesToSkip));
    }
    return opened;
  }
}
