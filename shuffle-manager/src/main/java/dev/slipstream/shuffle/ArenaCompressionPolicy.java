package dev.slipstream.shuffle;

import dev.slipstream.common.compat.ScalaCollections;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.FallbackStorage;

/**
 * Decides whether frames go into the arena uncompressed. That is fastest where readers take them
 * one-sidedly. Where they will be sent by TCP or written to a disk, the writer compresses them, so
 * that no network thread has to. Any thread may use this.
 */
final class ArenaCompressionPolicy {
  private static final Duration HOSTS_FRESHNESS = Duration.ofSeconds(1);
  private static final Duration AFTER_TCP = Duration.ofMinutes(5);

  private final boolean mayStoreRaw;
  private final boolean hasRdma;
  private final BooleanSupplier hasPeerOnAnotherHost;
  private final LongSupplier nanoClock;
  private volatile long compressUntilNanos;
  private long askAgainNanos;
  private boolean spansHosts;

  /**
   * Starts with what the settings say.
   *
   * @param mayStoreRaw false if they alone show that frames are best compressed at once
   * @param hasPeerOnAnotherHost asks the driver
   */
  ArenaCompressionPolicy(
      boolean mayStoreRaw,
      boolean hasRdma,
      BooleanSupplier hasPeerOnAnotherHost,
      LongSupplier nanoClock) {
    this.mayStoreRaw = mayStoreRaw;
    this.hasRdma = hasRdma;
    this.hasPeerOnAnotherHost = hasPeerOnAnotherHost;
    this.nanoClock = nanoClock;
    compressUntilNanos = nanoClock.getAsLong();
    askAgainNanos = compressUntilNanos;
  }

  boolean storesRaw() {
    return nanoClock.getAsLong() - compressUntilNanos >= 0 && peersMayStoreRaw();
  }

  /** Other executors are set up as this one is, but have had other readers. */
  boolean peersMayStoreRaw() {
    return mayStoreRaw && (hasRdma || !spansHosts());
  }

  /** A reader has fetched from the arena, so one-sided reads do not serve all. */
  void noteFetch() {
    compressUntilNanos = nanoClock.getAsLong() + AFTER_TCP.toNanos();
  }

  private synchronized boolean spansHosts() {
    if (!spansHosts && nanoClock.getAsLong() - askAgainNanos >= 0) {
      spansHosts = hasPeerOnAnotherHost.getAsBoolean();
      askAgainNanos = nanoClock.getAsLong() + HOSTS_FRESHNESS.toNanos();
    }
    return spansHosts;
  }

  static boolean hasPeerOnAnotherHost(BlockManager blockManager) {
    String host = blockManager.blockManagerId().host();
    try {
      return ScalaCollections.toList(blockManager.getPeers(true)).stream()
          .anyMatch(
              peer ->
                  !peer.host().equals(host)
                      && !peer.equals(FallbackStorage.FALLBACK_BLOCK_MANAGER_ID()));
    } catch (Exception e) {
      // Spark's checked exceptions, which Scala does not declare. No task is to fail for this.
      return false;
    }
  }
}
