package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import dev.slipstream.shuffle.transport.arena.ArenaRequests;
import dev.slipstream.shuffle.transport.arena.PeerArena;
import dev.slipstream.shuffle.transport.local.LocalFileTransport;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import dev.slipstream.shuffle.transport.rendezvous.RendezvousRequests;
import dev.slipstream.shuffle.transport.tcp.SparkFetchTransport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides by which {@link Route} each block is read. An owner's blocks keep the tracker's order as
 * far as they can, so a single executor yields records in the same order as stock Spark.
 *
 * @param peers lacks the owners whose handshake is not over
 * @param reach waits for such handshakes
 * @param inBatches whether Spark's fetch may ask for a map's adjacent blocks as one
 */
record BlockReadRouter(
    ReadContext task,
    ShuffleFiles files,
    Map<BlockManagerId, PeerAccess> peers,
    Function<List<BlockManagerId>, Map<BlockManagerId, PeerAccess>> reach,
    boolean inBatches) {
  private static final Logger LOG = LoggerFactory.getLogger(BlockReadRouter.class);

  /** Blocks that go the same way. */
  record BlockGroup(Route route, List<Block> blocks) {}

  /**
   * What is on this host comes first, owner by owner. Each other route gets all its owners as one
   * group, to overlap them. Spark's fetch is on its way while what is before it is read.
   */
  List<BlockGroup> route(List<Block> blocks, @Nullable Route failed) {
    List<BlockGroup> groups = new ArrayList<>();
    Map<Route, List<Block>> remote = new EnumMap<>(Route.class);
    List<Block> unmet = new ArrayList<>();
    for (List<Block> owned : Block.groupedBy(blocks, Block::owner)) {
      if (!peers.containsKey(owned.get(0).owner())) {
        unmet.addAll(owned);
        continue;
      }
      Predicate<MapOutputId> arenaHas =
          Route.ARENA.comesAfter(failed) ? lookUp(owned, false) : any -> false;
      BlockGroup last = null;
      for (List<Block> ofOutput : Block.byOutput(owned)) {
        Block first = ofOutput.get(0);
        boolean inArena = arenaHas.test(first.output());
        Route route = inArena ? Route.ARENA : outsideArena(failed, first);
        if (inArena ? arenaOf(first).access().isRemote() : route.comesAfter(Route.FILES)) {
          remote.computeIfAbsent(route, any -> new ArrayList<>()).addAll(ofOutput);
        } else if (last != null && last.route == route) {
          last.blocks.addAll(ofOutput);
        } else {
          last = new BlockGroup(route, new ArrayList<>(ofOutput));
          groups.add(last);
        }
      }
    }
    remote.forEach((route, routed) -> groups.add(new BlockGroup(route, routed)));
    if (!unmet.isEmpty()) {
      groups.add(new BlockGroup(Route.HANDSHAKE, unmet));
    }
    return groups;
  }

  /** Waits for the lookups in remote arenas too, after which {@link #route} is exact. */
  void lookUpAll(List<Block> blocks) {
    Block.groupedBy(blocks, Block::owner).forEach(owned -> lookUp(owned, true));
  }

  /**
   * Which of one owner's outputs are to be read from its arena. One on this host is always looked
   * into at once, so that its blocks keep their place among those in files.
   */
  private Predicate<MapOutputId> lookUp(List<Block> owned, boolean waits) {
    PeerArena arena = ownerOf(owned.get(0)).arena();
    try {
      if (arena != null) {
        return waits || !arena.access().isRemote() ? arena.lookUp(owned) : arena::mayHave;
      }
    } catch (IOException e) {
      reportFailure(Route.ARENA, owned.get(0), e);
    }
    return any -> false;
  }

  private Route outsideArena(@Nullable Route failed, Block block) {
    List<String> dirs = ownerOf(block).localDirs();
    if (Route.FILES.comesAfter(failed) && !dirs.isEmpty() && files.exist(block.output(), dirs)) {
      return Route.FILES;
    }
    if (Route.RENDEZVOUS.comesAfter(failed) && ownerOf(block).files() != null) {
      return Route.RENDEZVOUS;
    }
    return Route.FETCH.comesAfter(failed) ? Route.FETCH : Route.REFETCH;
  }

  BlockTransport open(BlockGroup group) {
    List<Block> blocks = group.blocks;
    Predicate<Block> mayBeRaw = block -> ownerOf(block).mayHoldRaw();
    return switch (group.route) {
      case HANDSHAKE ->
          new HandshakeWait(task, () -> peers.putAll(reach.apply(Block.owners(blocks))));
      case ARENA -> ArenaRequests.transport(task, this::arenaOf, blocks);
      case FILES -> new LocalFileTransport(files, ownerOf(blocks.get(0)).localDirs(), blocks);
      case RENDEZVOUS ->
          RendezvousRequests.transport(
              task, this::senderOf, arenaOf(blocks.get(0)).access().windowBytes(), blocks);
      default ->
          SparkFetchTransport.of(task, blocks, mayBeRaw, inBatches && group.route == Route.FETCH);
    };
  }

  private PeerAccess ownerOf(Block block) {
    return peers.getOrDefault(block.owner(), PeerAccess.UNKNOWN);
  }

  private PeerArena arenaOf(Block block) {
    return Objects.requireNonNull(ownerOf(block).arena());
  }

  private FileTransferClient senderOf(Block block) {
    return Objects.requireNonNull(arenaOf(block).access().files());
  }

  void reportFailure(Route route, Block block, IOException cause) {
    task.context().killTaskIfInterrupted();
    PeerArena arena = ownerOf(block).arena();
    if (route == Route.ARENA && arena != null) {
      arena.forget(block.output().shuffleId());
    }
    task.counters().readFellBack(route.fallbackKind, cause);
    String place = block.id() + " of executor " + block.owner().executorId();
    LOG.warn("{}, at {}: {}", route.fallbackKind, place, cause.getMessage());
  }
}
