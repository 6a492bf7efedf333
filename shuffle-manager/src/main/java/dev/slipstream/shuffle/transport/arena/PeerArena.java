package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.VerificationException;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.MapOutputManifest;
import dev.slipstream.shuffle.store.arena.PartitionedRun;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** An arena as a reader sees it: a way in, and the directory entries that it has already read. */
public final class PeerArena {
  private static final int LOOKUPS_AT_ONCE = 1024;

  /** An output as it was when it was looked up. It may have gone since. */
  public record Output(DirectoryEntry slot, List<PartitionedRun> runs) {}

  private final ArenaAccess access;
  private final Map<Integer, Map<Long, Output>> known = new ConcurrentHashMap<>();

  public PeerArena(ArenaAccess access) {
    this.access = access;
  }

  public ArenaAccess access() {
    return access;
  }

  /** Looks up outputs of one shuffle. Those that are not in memory are missing from the result. */
  public Map<Long, Output> find(int shuffleId, List<MapOutputId> ids) throws IOException {
    Map<Long, Output> outputs =
        known.computeIfAbsent(shuffleId, shuffle -> new ConcurrentHashMap<>());
    List<MapOutputId> unknown =
        ids.stream().filter(id -> !outputs.containsKey(id.mapId())).toList();
    for (int first = 0; first < unknown.size(); first += LOOKUPS_AT_ONCE) {
      List<MapOutputId> some =
          unknown.subList(first, Math.min(unknown.size(), first + LOOKUPS_AT_ONCE));
      readManifests(readSlots(some), outputs);
    }
    return outputs;
  }

  /** An output that was found, unless another reader has since seen its shuffle move. */
  Output require(MapOutputId id) throws IOException {
    Output cached = known.getOrDefault(id.shuffleId(), Map.of()).get(id.mapId());
    Output output = cached != null ? cached : find(id.shuffleId(), List.of(id)).get(id.mapId());
    if (output == null) {
      throw new VerificationException(id + " has left the arena");
    }
    return output;
  }

  private Deque<DirectoryEntry> readSlots(List<MapOutputId> ids) throws IOException {
    ReadList buckets = new ReadList();
    ids.forEach(id -> buckets.add(access.layout().bucketOffset(id), ArenaLayout.BUCKET_BYTES));
    ByteBuffer copy = ArenaLayout.wrap(access.read(buckets));
    Deque<DirectoryEntry> slots = new ArrayDeque<>();
    for (int index = 0; index < ids.size(); index++) {
      int start = index * ArenaLayout.BUCKET_BYTES;
      DirectoryEntry slot = DirectoryEntry.find(access.layout(), ids.get(index), copy, start);
      if (slot != null) {
        slots.add(slot);
      }
    }
    return slots;
  }

  private void readManifests(Deque<DirectoryEntry> slots, Map<Long, Output> outputs)
      throws IOException {
    if (!slots.isEmpty()) {
      access.forgetSegments();
    }
    while (!slots.isEmpty()) {
      ReadList manifests = new ReadList();
      List<DirectoryEntry> batch = new ArrayList<>();
      while (!slots.isEmpty() && manifests.bytes() < MapOutputManifest.MAX_BYTES) {
        DirectoryEntry slot = slots.remove();
        manifests.add(slot.manifestOffset(), slot.manifestBytes());
        batch.add(slot);
      }
      ByteBuffer copy = ArenaLayout.wrap(access.read(manifests)).limit(0);
      for (DirectoryEntry slot : batch) {
        copy.limit(copy.limit() + slot.manifestBytes());
        outputs.put(
            slot.id().mapId(), new Output(slot, MapOutputManifest.decode(access.layout(), copy)));
      }
    }
  }

  public void forget(int shuffleId) {
    known.remove(shuffleId);
  }
}
