package dev.slipstream.shuffle.transport.arena;

import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.store.arena.DirectoryEntry;
import dev.slipstream.shuffle.store.arena.MapOutputManifest;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Looks up outputs of one shuffle in an arena: their directory entries, and then their manifests.
 */
final class DirectoryLookup {
  private static final int LOOKUPS_AT_ONCE = 1024;

  private final ArenaLayout layout;
  private final Map<Long, Optional<PeerArena.Output>> outputs;
  private final Iterator<MapOutputId> wanted;
  private final Deque<DirectoryEntry> found = new ArrayDeque<>();

  /**
   * Adds to {@code outputs}, which other readers share, those that it lacks. No entry ever changes.
   */
  DirectoryLookup(
      ArenaLayout layout, Map<Long, Optional<PeerArena.Output>> outputs, List<MapOutputId> ids) {
    this.layout = layout;
    this.outputs = outputs;
    wanted = ids.iterator();
  }

  /** Call when the last one has been parsed. Returns null at the end. */
  @Nullable MetadataRead next() {
    return found.isEmpty() ? readBuckets() : readManifests();
  }

  /** Call at the end. Whether the output is in the arena. */
  boolean has(MapOutputId id) {
    return Objects.requireNonNull(outputs.get(id.mapId())).isPresent();
  }

  /** An output that the arena {@link #has}. */
  PeerArena.Output output(MapOutputId id) {
    return Objects.requireNonNull(outputs.get(id.mapId())).orElseThrow();
  }

  private @Nullable MetadataRead readBuckets() {
    List<MapOutputId> ids = new ArrayList<>();
    ReadList buckets = new ReadList();
    while (wanted.hasNext() && ids.size() < LOOKUPS_AT_ONCE) {
      MapOutputId id = wanted.next();
      if (!outputs.containsKey(id.mapId())) {
        ids.add(id);
        buckets.add(layout.bucketOffset(id), ArenaLayout.BUCKET_BYTES);
      }
    }
    return ids.isEmpty() ? null : new MetadataRead(buckets, true, copy -> parseBuckets(ids, copy));
  }

  private void parseBuckets(List<MapOutputId> ids, ByteBuffer copy) {
    for (int index = 0; index < ids.size(); index++) {
      MapOutputId id = ids.get(index);
      DirectoryEntry slot = DirectoryEntry.find(layout, id, copy, index * ArenaLayout.BUCKET_BYTES);
      if (slot != null) {
        found.add(slot);
      } else {
        // For good: an output enters the arena before the tracker lists it, or never.
        outputs.putIfAbsent(id.mapId(), Optional.empty());
      }
    }
  }

  private MetadataRead readManifests() {
    ReadList manifests = new ReadList();
    List<DirectoryEntry> slots = new ArrayList<>();
    while (!found.isEmpty() && manifests.bytes() < MapOutputManifest.MAX_BYTES) {
      DirectoryEntry slot = found.remove();
      manifests.add(slot.manifestOffset(), slot.manifestBytes());
      slots.add(slot);
    }
    return new MetadataRead(manifests, false, copy -> parseManifests(slots, copy.limit(0)));
  }

  private void parseManifests(List<DirectoryEntry> slots, ByteBuffer copy) throws IOException {
    for (DirectoryEntry slot : slots) {
      copy.limit(copy.limit() + slot.manifestBytes());
      var output = new PeerArena.Output(slot, MapOutputManifest.decode(layout, copy));
      outputs.putIfAbsent(slot.id().mapId(), Optional.of(output));
    }
  }
}
