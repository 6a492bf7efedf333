package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.runtime.bucket.GpuWorkload;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Chooses what leaves a device when a request needs room. */
public final class DeviceMemoryEvictor {
  private record Victim(boolean busy, long lastUse, Runnable evict) {
    static Victim of(ExecutionSlot slot) {
      return new Victim(slot.claims() > 0, slot.lastUse(), slot::destroy);
    }
  }

  private DeviceMemoryEvictor() {}

  /**
   * Frees what has gone unused longest: a slot, or the weights of a workload that has no slot left.
   * A slot with a batch goes only when nothing idle can, and that batch is finished first.
   *
   * @return false if nothing is left but weights that the request needs
   */
  static boolean evictOne(Map<GpuWorkload, ResidentWorkload> residents, BatchRequest request) {
    List<Victim> victims = new ArrayList<>();
    residents.forEach(
        (workload, resident) -> {
          List<ExecutionSlot> slots = List.copyOf(resident.slots());
          slots.forEach(slot -> victims.add(Victim.of(slot)));
          boolean own = workload.equals(request.workload());
          if (slots.isEmpty() && (!own || resident.program().hasWeightsBeyond(request.bucket()))) {
            Runnable unload =
                () -> {
                  residents.remove(workload);
                  resident.close();
                };
            victims.add(new Victim(own, own ? Long.MAX_VALUE : resident.lastUse(), unload));
          }
        });
    return evictFirst(victims.stream());
  }

  /** Frees one of these, chosen in the same order. It needs no allocation lock. */
  public static boolean evictSlot(Stream<ExecutionSlot> slots) {
    return evictFirst(slots.map(Victim::of));
  }

  private static boolean evictFirst(Stream<Victim> victims) {
    Optional<Victim> victim =
        victims.min(Comparator.comparing(Victim::busy).thenComparingLong(Victim::lastUse));
    victim.ifPresent(chosen -> chosen.evict.run());
    return victim.isPresent();
  }
}
