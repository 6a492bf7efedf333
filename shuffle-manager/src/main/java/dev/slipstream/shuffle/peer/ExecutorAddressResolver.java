package dev.slipstream.shuffle.peer;

import dev.slipstream.common.compat.SparkBlockTransfers;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.FallbackStorage;

/**
 * Leads from the place that the tracker names for an output to the executor that wrote it. With a
 * shuffle service the tracker names that, and only the driver's list says who is alive.
 */
final class ExecutorAddressResolver {
  /** One answer serves a burst of handshakes. */
  private static final Duration FRESHNESS = Duration.ofSeconds(1);

  private final BlockManager blockManager;
  private List<BlockManagerId> live = List.of();
  private long expiryNanos = System.nanoTime();

  ExecutorAddressResolver(BlockManager blockManager) {
    this.blockManager = blockManager;
  }

  /** Throws where there is no such executor. */
  synchronized BlockManagerId executorAt(BlockManagerId place) throws IOException {
    if (place.equals(FallbackStorage.FALLBACK_BLOCK_MANAGER_ID())) {
      throw new IOException("it is the fallback storage");
    }
    if (!blockManager.externalShuffleServiceEnabled()) {
      return place;
    }
    if (System.nanoTime() - expiryNanos >= 0) {
      live = SparkBlockTransfers.otherExecutors(blockManager);
      expiryNanos = System.nanoTime() + FRESHNESS.toNanos();
    }
    return live.stream()
        .filter(peer -> peer.executorId().equals(place.executorId()))
        .findAny()
        .orElseThrow(() -> new IOException("it has left, and the shuffle service has its files"));
  }
}
