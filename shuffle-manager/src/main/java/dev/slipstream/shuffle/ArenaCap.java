package dev.slipstream.shuffle;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import java.util.OptionalLong;
import org.apache.spark.SparkConf;
import org.jspecify.annotations.Nullable;

/**
 * How much of an executor's memory budget its arena may take.
 *
 * @param warning what to tell the user, if the cap is lower than asked for or too low to use
 */
record ArenaCap(long bytes, @Nullable String warning) {
  private static final long MIB = 1 << 20;

  boolean isUsable() {
    return bytes >= ArenaLayout.MIN_SIZE;
  }

  /** Unless the user names a cap, a third of the budget is left for buffers and models. */
  static ArenaCap of(SparkConf conf, MemoryBudget budget, long heapBytes) {
    if (OffHeapHeadroom.wantsNoArena(conf)) {
      return new ArenaCap(0, null);
    }
    OptionalLong requested = Settings.from(conf).shuffleMemoryBytes();
    long wanted = Math.min(requested.orElse(heapBytes), ArenaLayout.MAX_SIZE);
    long most =
        requested.isPresent()
            ? budget.freeBytes()
            : Math.min(budget.freeBytes(), budget.limitBytes() / 3 * 2);
    long bytes = Math.min(wanted, most);
    long taken = budget.limitBytes() - budget.freeBytes();
    long needed = requested.isPresent() ? wanted + taken : wanted / 2 * 3;
    String remedy = " (" + wanted / MIB + " MiB are wanted): " + budget.remedy(needed);
    String minimum = "the minimum of " + ArenaLayout.MIN_SIZE / MIB + " MiB";
    if (requested.isPresent() && wanted < ArenaLayout.MIN_SIZE) {
      return new ArenaCap(0, Settings.SHUFFLE_MEMORY + " is under " + minimum);
    }
    if (bytes < ArenaLayout.MIN_SIZE) {
      return new ArenaCap(0, "there is no room for " + minimum + remedy);
    }
    String lowered = Settings.SHUFFLE_MEMORY + " is lowered to " + bytes / MIB + " MiB" + remedy;
    return new ArenaCap(bytes / MIB * MIB, bytes < requested.orElse(0) ? lowered : null);
  }
}
