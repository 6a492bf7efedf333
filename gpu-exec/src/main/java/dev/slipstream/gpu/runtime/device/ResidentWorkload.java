package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.SlotSize;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * A workload on one device: its kernels, its weights and its slots. Any thread may claim a slot;
 * only the one that holds the device's allocation lock adds one, or closes the whole.
 */
final class ResidentWorkload implements AutoCloseable {
  private final LoadedProgram program;
  private final List<ExecutionSlot> slots = new CopyOnWriteArrayList<>();
  private volatile long lastUse;
  private SlotSize widest = new SlotSize(0, 0, 0, false);

  ResidentWorkload(LoadedProgram program) {
    this.program = program;
  }

  LoadedProgram program() {
    return program;
  }

  List<ExecutionSlot> slots() {
    return slots;
  }

  long lastUse() {
    return lastUse;
  }

  void noteUse(long use) {
    lastUse = use;
  }

  List<ExecutionSlot> slotsHolding(SlotSize slotSize) {
    return slots.stream().filter(slot -> slot.slotSize().holds(slotSize)).toList();
  }

  /** Prefers the slots that were made first, so that the others grow old and can be evicted. */
  @Nullable ExecutionSlot claimIdle(SlotSize slotSize) {
    for (ExecutionSlot slot : slots) {
      if (slot.slotSize().holds(slotSize) && slot.claimIfIdle()) {
        return slot;
      }
    }
    return null;
  }

  /** Joins the shortest queue, and among equals the one whose batch will be done first. */
  @Nullable ExecutionSlot claimBusy(SlotSize slotSize) {
    Comparator<ExecutionSlot> soonest =
        Comparator.comparingInt(ExecutionSlot::claims).thenComparingLong(ExecutionSlot::lastUse);
    Optional<ExecutionSlot> best = slotsHolding(slotSize).stream().min(soonest);
    best.ifPresent(ExecutionSlot::claim);
    return best.orElse(null);
  }

  /** A size that holds this one and all before it, so that two shapes do not oust each other. */
  SlotSize widen(SlotSize slotSize) {
    widest = widest.max(slotSize);
    return widest;
  }

  /** Makes a slot, claimed for the caller. */
  ExecutionSlot add(SlotResources resources, SlotSize slotSize) {
    ExecutionSlot slot = new ExecutionSlot(resources, slotSize, slots::remove);
    slots.add(slot);
    return slot;
  }

  @Override
  public void close() {
    slots.forEach(ExecutionSlot::destroy);
    program.close();
  }
}
