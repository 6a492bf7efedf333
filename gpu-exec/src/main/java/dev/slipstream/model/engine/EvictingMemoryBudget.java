package dev.slipstream.model.engine;

import dev.slipstream.common.memory.MemoryBudget;
import java.util.function.BooleanSupplier;

/**
 * The executor's budget, with a way to make room in it. Any thread may use it, except one that
 * holds a device's lock or a slot's: eviction takes those.
 *
 * @param evictOne frees one thing that can be made again; false if there is none
 */
public record EvictingMemoryBudget(MemoryBudget budget, BooleanSupplier evictOne) {
  public static EvictingMemoryBudget unlimited() {
    return new EvictingMemoryBudget(MemoryBudget.unlimited(), () -> false);
  }

  /** Evicts until so many bytes are free or nothing is left, but not for a claim that must fail. */
  public void makeRoom(long bytes) {
    boolean worthTrying = !budget.isStrict() || bytes <= budget.limitBytes();
    while (worthTrying && budget.freeBytes() < bytes) {
      worthTrying = evictOne.getAsBoolean();
    }
  }
}
