package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.PartitionedRun;
import dev.slipstream.shuffle.transport.Block;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/** An arena as a reader sees it: a way in, and what it has already looked up there. */
public final class PeerArena {
  /** An output as it was when it was looked up. It may have gone since. */
  public record Output(DirectoryEntry slot, List<PartitionedRun> runs) {}

  private final ArenaAccess access;

  /** By shuffle and map. Empty for an output that is not in the arena. */
  private final Map<Integer, Map<Long, Optional<Output>>> known = new ConcurrentHashMap<>();

  public PeerArena(ArenaAccess access) {
    this.access = access;
  }

  public ArenaAccess access() {
    return access;
  }

  DirectoryLookup newLookup(List<Block> blocks) {
    List<MapOutputId> ids = blocks.stream().map(Block::output).distinct().toList();
    var outputs = known.computeIfAbsent(ids.get(0).shuffleId(), any -> new ConcurrentHashMap<>());
    return new DirectoryLookup(access.layout(), outputs, ids);
  }

  /**
   * Looks up the outputs of these blocks, which are of one shuffle, and waits for that.
   *
   * @return which of them are in the arena
   */
  public Predicate<MapOutputId> lookUp(List<Block> blocks) throws IOException {
    DirectoryLookup lookup = newLookup(blocks);
    for (MetadataRead read = lookup.next(); read != null; read = lookup.next()) {
      read.finish(read.start(access));
    }
    return lookup::has;
  }

  /** False if a lookup has found that the output is not in the arena. */
  public boolean mayHave(MapOutputId id) {
    return !Optional.empty().equals(known.getOrDefault(id.shuffleId(), Map.of()).get(id.mapId()));
  }

  public void forget(int shuffleId) {
    known.remove(shuffleId);
  }
}
