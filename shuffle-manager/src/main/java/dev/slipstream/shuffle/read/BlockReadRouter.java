package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.transport.PeerArena;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides where each block is read: in its owner's arena, else in its files if they are on this
 * host, else by RDMA messages, else by Spark's own fetch. An owner's blocks keep the tracker's
 * order as far as they can, so a single executor yields records in the same order as stock Spark.
 */
record BlockReadRouter(ShuffleReadContext task, Map<BlockManagerId, PeerAccess> peers) {
  private static final Logger LOG = LoggerFactory.getLogger(BlockReadRouter.class);

  /** Takes each owner's blocks. */
  BlockSourceBuilder route(Collection<List<Block>> blocksByOwner) {
    BlockSourceBuilder routes = new BlockSourceBuilder(task);
    for (List<Block> blocks : blocksByOwner) {
      Block first = blocks.get(0);
      PeerAccess owner = ownerOf(first);
      if (owner.successor() != null) {
        // Spark's fetch does not check whom it asks, and another application has the same block
        // ids.
        throw first.fetchFailed(
            "executor "
                + first.owner().executorId()
                + " has ended, and "
                + owner.successor()
                + " has taken its port",
            null);
      }
      routes.add(owner, blocks, lookUp(blocks));
    }
    return routes;
  }

  /**
   * Sources that take up exactly where one was abandoned. The first has the current block alone.
   */
  List<BlockSource> reroute(BlockSource.Abandoned failure) {
    List<Block> unread = failure.unread;
    reportFallback(unread, failure);
    PeerAccess owner = ownerOf(unread.get(0));
    List<BlockSource> sources =
        new BlockSourceBuilder(task)
            .add(owner, unread.subList(0, 1), Map.of())
            .open(failure.deliveredBytes);
    sources.addAll(
        new BlockSourceBuilder(task)
            .add(owner, unread.subList(1, unread.size()), Map.of())
            .open(0));
    return sources;
  }

  private PeerAccess ownerOf(Block block) {
    return peers.getOrDefault(block.owner(), PeerAccess.UNKNOWN);
  }

  private Map<Long, PeerArena.Output> lookUp(List<Block> blocks) {
    PeerArena arena = ownerOf(blocks.get(0)).arena();
    if (arena == null) {
      return Map.of();
    }
    List<MapOutputId> ids =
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
    task.counters().readFellBack(FallbackKinds.LEFT_ARENA, cause);
    Block first = blocks.get(0);
    LOG.warn(
        "Reading {} blocks of executor {}, from {} on, from files or the owner: {}",
        blocks.size(),
        first.owner().executorId(),
        first.id(),
        cause.getMessage());
  }
}
