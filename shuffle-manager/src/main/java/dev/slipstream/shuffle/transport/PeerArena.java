package dev.slipstream.shuffle.transport;

import dev.slipstream.shuffle.format.OutputId;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.Manifest;
import dev.slipstream.shuffle.store.arena.Run;
import dev.slipstream.shuffle.store.arena.Slot;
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
  public record Output(Slot slot, List<Run> runs) {}

  private final ArenaAccess access;
  private final Map<Integer, Map<Long, Output>> known = new ConcurrentHashMap<>();

  public PeerArena(ArenaAccess access) {
    this.access = access;
  }

  public ArenaAccess access() {
    return access;
  }

  /** Looks up outputs of one shuffle. Those that are not in memory are missing from the result. */
  public Map<Long, Output> find(int shuffleId, List<OutputId> ids) throws IOException {
    Map<Long, Output> outputs =
        known.computeIfAbsent(shuffleId, shuffle -> new ConcurrentHashMap<>());
    List<OutputId> unknown = ids.stream().filter(id -> !outputs.containsKey(id.mapId())).toList();
    for (int first = 0; first < unknown.size(); first += LOOKUPS_AT_ONCE) {
      List<OutputId> some =
          unknown.subList(first, Math.min(unknown.size(), first + LOOKUPS_AT_ONCE));
      readManifests(readSlots(some), outputs);
    }
    return outputs;
  }

  private Deque<Slot> readSlots(List<OutputId> ids) throws IOException {
    ReadList buckets = new ReadList();
    ids.forEach(id -> buckets.add(access.layout().bucketOffset(id), ArenaLayout.BUCKET_BYTES));
    ByteBuffer copy = ArenaLayout.wrap(access.read(buckets));
    Deque<Slot> slots = new ArrayDeque<>();
    for (int index = 0; index < ids.size(); index++) {
      Slot slot =
          Slot.find(access.layout(), ids.get(index), copy, index * ArenaLayout.BUCKET_BYTES);
      if (slot != null) {
        slots.add(slot);
      }
    }
    return slots;
  }

  private void readManifests(Deque<Slot> slots, Map<Long, Output> outputs) throws IOException {
    while (!slots.isEmpty()) {
      ReadList manifests = new ReadList();
      List<Slot> batch = new ArrayList<>();
      while (!slots.isEmpty() && manifests.bytes() < access.batchBytes()) {
        Slot slot = slots.remove();
        manifests.add(slot.manifestOffset(), slot.manifestBytes());
        batch.add(slot);
      }
      byte[] copy = access.read(manifests);
      int start = 0;
      for (Slot slot : batch) {
        outputs.put(
            slot.id().mapId(),
            new Output(slot, Manifest.decode(access.layout(), slot, copy, start)));
        start += slot.manifestBytes();
      }
    }
  }

  public void forget(int shuffleId) {
    known.remove(shuffleId);
  }
}
