package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.transport.Block;
import dev.slipstream.shuffle.transport.BlockTransport;
import dev.slipstream.shuffle.transport.ReadContext;
import dev.slipstream.shuffle.transport.arena.ArenaTransport;
import dev.slipstream.shuffle.transport.arena.PeerArena;
import dev.slipstream.shuffle.transport.local.LocalFileTransport;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import dev.slipstream.shuffle.transport.rendezvous.RendezvousTransport;
import dev.slipstream.shuffle.transport.tcp.SparkFetchTransport;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides by which {@link Route} each block is read. An owner's blocks keep the tracker's order as
 * far as they can, so a single executor yields records in the same order as stock Spark.
 *
 * @param inBatches whether Spark's fetch may ask for a map's adjacent blocks as one
 */
record BlockReadRouter(
    ReadContext task,
    ShuffleFiles files,
    Map<BlockManagerId, PeerAccess> peers,
    boolean inBatches) {
  private static final Logger LOG = LoggerFactory.getLogger(BlockReadRouter.class);

  /** Blocks that go the same way. */
  record BlockGroup(Route route, List<Block> blocks) {}

  /** What has to be asked for comes last, so that it is on its way while the rest is read. */
  List<BlockGroup> route(List<Block> blocks, @Nullable Route failed) {
    List<BlockGroup> groups = new ArrayList<>();
    Map<Route, List<Block>> askedFor = new EnumMap<>(Route.class);
    for (List<Block> owned : Block.groupedBy(blocks, Block::owner)) {
      Set<Long> inArena = lookUp(owned, failed);
      BlockGroup last = null;
      for (List<Block> ofOutput : Block.byOutput(owned)) {
        Block first = ofOutput.get(0);
        Route route = inArena.contains(first.output().mapId()) ? Route.ARENA : after(failed, first);
        if (route.comesAfter(Route.FILES)) {
          askedFor.computeIfAbsent(route, any -> new ArrayList<>()).addAll(ofOutput);
        } else if (last != null && last.route == route) {
          last.blocks.addAll(ofOutput);
        } else {
          last = new BlockGroup(route, new ArrayList<>(ofOutput));
          groups.add(last);
        }
      }
    }
    askedFor.forEach((route, asked) -> groups.add(new BlockGroup(route, asked)));
    return groups;
  }

  /** The ids of those maps of one owner that are to be read from its arena. */
  private Set<Long> lookUp(List<Block> owned, @Nullable Route failed) {
    PeerArena arena = ownerOf(owned.get(0)).arena();
    int shuffleId = owned.get(0).output().shuffleId();
    try {
      if (arena != null && failed == null) {
        return arena
            .find(shuffleId, owned.stream().map(Block::output).distinct().toList())
            .keySet();
      } else if (arena != null && failed == Route.ARENA) {
        arena.forget(shuffleId);
      }
    } catch (IOException e) {
      reportFailure(Route.ARENA, owned.get(0), e);
    }
    return Set.of();
  }

  private Route after(@Nullable Route failed, Block block) {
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
      case ARENA -> new ArenaTransport(task, arenaOf(blocks.get(0)), blocks);
      case FILES -> new LocalFileTransport(files, ownerOf(blocks.get(0)).localDirs(), blocks);
      case RENDEZVOUS -> new RendezvousTransport(task, this::senderOf, blocks);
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
    task.counters().readFellBack(route.fallbackKind, cause);
    String place = block.id() + " of executor " + block.owner().executorId();
    LOG.warn("{}, at {}: {}", route.fallbackKind, place, cause.getMessage());
  }
}
