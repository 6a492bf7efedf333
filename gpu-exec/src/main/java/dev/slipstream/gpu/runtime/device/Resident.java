package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.Room;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * A workload on one device: its kernels, its weights and its slots. Any thread may claim a slot;
 * only the one that holds the device's allocation lock adds one, or closes the whole.
 */
final class Resident implements AutoCloseable {
  private final LoadedProgram program;
  private final List<Slot> slots = new CopyOnWriteArrayList<>();
  private volatile long lastUse;
  private Room widest = new Room(0, 0, 0, false);

  Resident(LoadedProgram program) {
    this.program = program;
  }

  LoadedProgram program() {
    return program;
  }

  List<Slot> slots() {
    return slots;
  }

  long lastUse() {
    return lastUse;
  }

  void noteUse(long use) {
    lastUse = use;
  }

  List<Slot> slotsHolding(Room room) {
    return slots.stream().filter(slot -> slot.room().holds(room)).toList();
  }

  /** Prefers the slots that were made first, so that the others grow old and can be evicted. */
  @Nullable Slot claimIdle(Room room) {
    for (Slot slot : slots) {
      if (slot.room().holds(room) && slot.claimIfIdle()) {
        return slot;
      }
    }
    return null;
  }

  /** Joins the shortest queue, and among equals the one whose batch will be done first. */
  @Nullable Slot claimBusy(Room room) {
    Optional<Slot> best =
        slotsHolding(room).stream()
            .min(Comparator.comparingInt(Slot::claims).thenComparingLong(Slot::lastUse));
    best.ifPresent(Slot::claim);
    return best.orElse(null);
  }

  /** A size that holds this one and all before it, so that two shapes do not oust each other. */
  Room widen(Room room) {
    widest = widest.max(room);
    return widest;
  }

  /** Makes a slot, claimed for the caller. */
  Slot add(Pipeline pipeline, Room room) {
    Slot slot = new Slot(pipeline, room, slots::remove);
    slots.add(slot);
    return slot;
  }

  @Override
  public void close() {
    slots.forEach(Slot::destroy);
    program.close();
  }
}
