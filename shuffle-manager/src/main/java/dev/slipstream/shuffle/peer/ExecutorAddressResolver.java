package dev.slipstream.shuffle.peer;

import dev.slipstream.common.compat.ScalaCollections;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.FallbackStorage;
import org.jspecify.annotations.Nullable;

/**
 * Leads from the place that the tracker names for an output to the executor that wrote it. With a
 * shuffle service the tracker names that, and only the driver's list says who is alive. It is asked
 * for as seldom as can be.
 */
final class ExecutorAddressResolver {
  /** One answer serves a burst of handshakes. */
  private static final Duration FRESHNESS = Duration.ofSeconds(1);

  private final BlockManager blockManager;
  private final Set<String> gone = new HashSet<>();
  private long expiryNanos = System.nanoTime();

  ExecutorAddressResolver(BlockManager blockManager) {
    this.blockManager = blockManager;
  }

  /** Throws where there is no such executor. */
  synchronized BlockManagerId executorAt(BlockManagerId place) throws IOException {
    if (place.equals(FallbackStorage.FALLBACK_BLOCK_MANAGER_ID())) {
      throw new IOException("it is the fallback storage");
    }
    String id = place.executorId();
    // Spark keeps the list for a minute.
    BlockManagerId executor =
        blockManager.externalShuffleServiceEnabled() ? find(id, false) : place;
    if (executor == null && !gone.contains(id) && System.nanoTime() - expiryNanos >= 0) {
      executor = find(id, true);
      expiryNanos = System.nanoTime() + FRESHNESS.toNanos();
    }
    if (executor == null) {
      gone.add(id);
      throw new IOException("it has left, and the shuffle service has its files");
    }
    return executor;
  }

  private @Nullable BlockManagerId find(String id, boolean askDriver) {
    List<BlockManagerId> live = ScalaCollections.toList(blockManager.getPeers(askDriver));
    return live.stream().filter(peer -> peer.executorId().equals(id)).findAny().orElse(null);
  }
}
