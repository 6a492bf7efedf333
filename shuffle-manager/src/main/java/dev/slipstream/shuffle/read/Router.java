package dev.slipstream.shuffle.read;

import dev.slipstream.common.Counter;
import dev.slipstream.shuffle.store.OutputId;
import dev.slipstream.shuffle.transport.Peer;
import dev.slipstream.shuffle.transport.PeerArena;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides where each block is read: in its owner's arena, else in its files if they are on this
 * host, else by Spark's own fetch. An owner's blocks keep the tracker's order as far as they can,
 * so a single executor yields records in the same order as stock Spark.
 */
final class Router {
  private static final Logger LOG = LoggerFactory.getLogger(Router.class);

  private final ReadTask task;
  private final Map<BlockManagerId, Peer> peers;

  Router(ReadTask task, Map<BlockManagerId, Peer> peers) {
    this.task = task;
    this.peers = peers;
  }

  /** Takes each owner's blocks. The fetch is read last, and runs while the others are read. */
  List<BlockSource> route(Collection<List<Block>> blocksByOwner) {
    Routes routes = new Routes();
    for (List<Block> blocks : blocksByOwner) {
      routes.add(blocks, lookUp(blocks));
    }
    return routes.finish(0);
  }

  /**
   * Sources that take up exactly where one was abandoned. The first has the current block alone.
   */
  List<BlockSource> reroute(BlockSource.Abandoned failure) {
    List<Block> unread = failure.unread;
    reportFallback(unread, failure);
    Routes current = new Routes();
    current.add(unread.subList(0, 1), Map.of());
    List<BlockSource> sources = current.finish(failure.deliveredBytes);
    Routes rest = new Routes();
    rest.add(unread.subList(1, unread.size()), Map.of());
    sources.addAll(rest.finish(0));
    return sources;
  }

  private Peer ownerOf(Block block) {
    return peers.getOrDefault(block.owner(), Peer.STRANGER);
  }

  private Map<Long, PeerArena.Output> lookUp(List<Block> blocks) {
    PeerArena arena = ownerOf(blocks.get(0)).arena();
    if (arena == null) {
      return Map.of();
    }
    List<OutputId> ids =
        Block.byOutput(blocks).stream().map(output -> output.get(0).output()).toList();
    try {
      return arena.find(ids.get(0).shuffleId(), ids);
    } catch (IOException e) {
      reportFallback(blocks, e);
      return Map.of();
    }
  }

  private void reportFallback(List<Block> blocks, Exception cause) {
    task.context().killTaskIfInterrupted();
    task.counters().add(Counter.READ_FALLBACKS, 1);
    Block first = blocks.get(0);
    LOG.warn(
        "Reading {} blocks of executor {}, from {} on, by files or tcp: {}",
        blocks.size(),
        first.owner().executorId(),
        first.id(),
        cause.getMessage());
  }

  /** Gathers neighbouring blocks that go the same way into one source. */
  private final class Routes {
    private final List<Function<Long, BlockSource>> sources = new ArrayList<>();
    private final List<Block> fetched = new ArrayList<>();

    void add(List<Block> blocks, Map<Long, PeerArena.Output> inMemory) {
      List<PiecePlanner.Wanted> fromArena = null;
      List<Block> fromFiles = null;
      for (List<Block> ofOutput : Block.byOutput(blocks)) {
        Block first = ofOutput.get(0);
        Peer owner = ownerOf(first);
        PeerArena.Output output = inMemory.get(first.output().mapId());
        if (output != null) {
          fromFiles = null;
          fromArena = fromArena != null ? fromArena : newArenaSource(owner);
          fromArena.add(new PiecePlanner.Wanted(output, ofOutput));
        } else if (FileStreams.exist(task, owner, first.output())) {
          fromArena = null;
          fromFiles = fromFiles != null ? fromFiles : newFileSource(owner);
          fromFiles.addAll(ofOutput);
        } else {
          fetched.addAll(ofOutput);
        }
      }
    }

    private List<PiecePlanner.Wanted> newArenaSource(Peer owner) {
      List<PiecePlanner.Wanted> wanted = new ArrayList<>();
      sources.add(skip -> new ArenaSource(task, Objects.requireNonNull(owner.arena()), wanted));
      return wanted;
    }

    private List<Block> newFileSource(Peer owner) {
      List<Block> blocks = new ArrayList<>();
      sources.add(skip -> new StreamSource(new FileStreams(task, owner, blocks), skip));
      return blocks;
    }

    /** Skipping bytes makes sense only for a single block that is not read from an arena. */
    List<BlockSource> finish(long bytesToSkip) {
      if (!fetched.isEmpty()) {
        sources.add(skip -> new StreamSource(new FetchedStreams(task, fetched), skip));
      }
      return sources.stream()
          .map(source -> source.apply(bytesToSkip))
          .collect(Collectors.toCollection(ArrayList::new));
    }
  }
}
