package dev.slipstream.shuffle;

import dev.slipstream.common.compat.SparkBlockTransfers;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.FallbackStorage;

/**
 * Decides whether frames go into the arena uncompressed. That is fastest where readers take them
 * one-sidedly. Where they will be sent by TCP or written to a disk, the writer compresses them, so
 * that no network thread has to. Any thread may use this.
 */
final class ArenaCompressionPolicy {
  private static final Duration AFTER_FETCH = Duration.ofMinutes(5);

  private final boolean hasRdma;
  private final LongSupplier nanoClock;
  private final AtomicBoolean wantsHosts = new AtomicBoolean(true);
  private volatile boolean mayStoreRaw;
  private volatile long compressUntilNanos;
  private boolean hasStoredRaw;

  /** {@code mayStoreRaw} is false if the settings show that frames are best compressed at once. */
  ArenaCompressionPolicy(boolean mayStoreRaw, boolean hasRdma, LongSupplier nanoClock) {
    this.mayStoreRaw = mayStoreRaw;
    this.hasRdma = hasRdma;
    this.nanoClock = nanoClock;
    compressUntilNanos = nanoClock.getAsLong();
  }

  synchronized boolean storesRaw() {
    boolean raw = mayStoreRaw && nanoClock.getAsLong() - compressUntilNanos >= 0;
    hasStoredRaw |= raw;
    return raw;
  }

  /** Once this is false it stays so, and peers may remember it. */
  synchronized boolean mayHoldRaw() {
    return mayStoreRaw || hasStoredRaw;
  }

  /** A reader has fetched from the arena, so one-sided reads do not serve all. */
  void noteFetch() {
    compressUntilNanos = nanoClock.getAsLong() + AFTER_FETCH.toNanos();
  }

  void noteWriter() {
    wantsHosts.set(true);
  }

  /** Asks the driver only while maps run and it matters. No task waits for that. */
  void checkHosts(BooleanSupplier hasPeerOnAnotherHost) {
    if (mayStoreRaw && !hasRdma && wantsHosts.getAndSet(false)) {
      mayStoreRaw = !hasPeerOnAnotherHost.getAsBoolean();
    }
  }

  static boolean hasPeerOnAnotherHost() {
    BlockManager own = SparkEnv.get().blockManager();
    return SparkBlockTransfers.otherExecutors(own).stream()
        .filter(peer -> !peer.equals(FallbackStorage.FALLBACK_BLOCK_MANAGER_ID()))
        .anyMatch(peer -> !peer.host().equals(own.blockManagerId().host()));
  }
}
