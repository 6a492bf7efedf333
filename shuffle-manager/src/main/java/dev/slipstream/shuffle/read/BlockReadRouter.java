package dev.slipstream.shuffle.read;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.store.files.ShuffleFileReader;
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
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Decides by which {@link Route} each block is read. An owner's blocks keep the tracker's order as
 * far as they can, so a single executor yields records in the same order as stock Spark.
 *
 * @param inBatches whether Spark's fetch may ask for a map's adjacent blocks as one
 * @param mayBeRaw whether owners may hold frames uncompressed
 */
record BlockReadRouter(
    ReadContext task,
    ShuffleFileReader files,
    Map<BlockManagerId, PeerAccess> peers,
    boolean inBatches,
    BooleanSupplier mayBeRaw) {
  private static final Logger LOG = LoggerFactory.getLogger(BlockReadRouter.class);

  /** Blocks that go the same way. Nothing is read until the transport is made. */
  record BlockGroup(
      Route route, List<Block> blocks, Function<List<Block>, BlockTransport> transport) {}

  /**
   * Takes the blocks owner by owner. What has to be asked for comes last, so that it is on its way
   * while the rest is read.
   */
  List<BlockGroup> route(List<Block> blocks, @Nullable Route failed) {
    List<BlockGroup> groups = new ArrayList<>();
    Map<BlockManagerId, FileTransferClient> senders = new HashMap<>();
    BlockGroup sent =
        new BlockGroup(
            Route.RENDEZVOUS,
            new ArrayList<>(),
            all -> new RendezvousTransport(task, senders, all));
    BlockGroup fetched = fetchAfter(failed);
    blocks.stream()
        .collect(Collectors.groupingBy(Block::owner, LinkedHashMap::new, Collectors.toList()))
        .forEach(
            (id, owned) -> {
              FileTransferClient sender =
                  Route.RENDEZVOUS.comesAfter(failed) ? peerOf(id).files() : null;
              if (sender != null) {
                senders.put(id, sender);
              }
              routeOwner(owned, failed, groups, sender != null ? sent : fetched);
            });
    Stream.of(sent, fetched).filter(group -> !group.blocks.isEmpty()).forEach(groups::add);
    return groups;
  }

  private BlockGroup fetchAfter(@Nullable Route failed) {
    Route route = Route.FETCH.comesAfter(failed) ? Route.FETCH : Route.REFETCH;
    // Spark's fetch brings blocks in any order, so a batch could span some that it has brought.
    boolean batches = inBatches && (failed == null || Route.MERGED.comesAfter(failed));
    return new BlockGroup(
        route,
        new ArrayList<>(),
        all -> SparkFetchTransport.of(task, all, batches, mayBeRaw.getAsBoolean()));
  }

  /** Adds groups for what can be read without the owner, and the other blocks to {@code asked}. */
  private void routeOwner(
      List<Block> blocks, @Nullable Route failed, List<BlockGroup> groups, BlockGroup asked) {
    PeerAccess owner = peerOf(blocks.get(0).owner());
    PeerArena arena = owner.arena();
    if (arena != null && failed == Route.ARENA) {
      arena.forget(blocks.get(0).output().shuffleId());
    }
    List<List<Block>> outputs = Block.byOutput(blocks);
    Map<Long, PeerArena.Output> inArena =
        arena != null && failed == null ? lookUp(arena, outputs) : Map.of();
    Option<String[]> dirs = Option.apply(owner.localDirs().toArray(String[]::new));
    boolean readsFiles = Route.FILES.comesAfter(failed) && !owner.localDirs().isEmpty();
    BlockGroup group = asked;
    for (List<Block> ofOutput : outputs) {
      MapOutputId id = ofOutput.get(0).output();
      if (arena != null && inArena.containsKey(id.mapId())) {
        group =
            continued(
                group,
                Route.ARENA,
                groups,
                all -> new ArenaTransport(task, arena.access(), inArena, all));
        group.blocks.addAll(ofOutput);
      } else if (readsFiles && files.exist(id, dirs)) {
        group =
            continued(group, Route.FILES, groups, all -> new LocalFileTransport(files, dirs, all));
        group.blocks.addAll(ofOutput);
      } else {
        asked.blocks.addAll(ofOutput);
      }
    }
  }

  /** The last group if it goes this way, or else a new one. */
  private static BlockGroup continued(
      BlockGroup last,
      Route route,
      List<BlockGroup> groups,
      Function<List<Block>, BlockTransport> transport) {
    if (last.route == route) {
      return last;
    }
    groups.add(new BlockGroup(route, new ArrayList<>(), transport));
    return groups.get(groups.size() - 1);
  }

  private PeerAccess peerOf(BlockManagerId owner) {
    return peers.getOrDefault(owner, PeerAccess.UNKNOWN);
  }

  private Map<Long, PeerArena.Output> lookUp(PeerArena arena, List<List<Block>> outputs) {
    List<MapOutputId> ids = outputs.stream().map(blocks -> blocks.get(0).output()).toList();
    try {
      return arena.find(ids.get(0).shuffleId(), ids);
    } catch (IOException e) {
      reportFailure(Route.ARENA, outputs.get(0).get(0), e);
      return Map.of();
    }
  }

  void reportFailure(Route route, Block block, IOException cause) {
    task.context().killTaskIfInterrupted();
    task.counters().readFellBack(route.fallbackKind, cause);
    LOG.warn(
        "{}, at {} of executor {}: {}",
        route.fallbackKind,
        block.id(),
        block.owner().executorId(),
        cause.getMessage());
  }
}
