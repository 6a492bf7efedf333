package dev.slipstream.shuffle.peer;

import dev.slipstream.common.compat.ScalaCollections;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.jspecify.annotations.Nullable;

/**
 * Finds executors in the driver's list of live ones, and asks for that list as seldom as it can.
 * With a shuffle service the tracker names that, and only the driver knows who is alive.
 */
public final class LiveExecutorCache implements ExecutorAddressResolver {
  /** One answer serves a burst of handshakes. */
  private static final Duration FRESHNESS = Duration.ofSeconds(1);

  private final BlockManager blockManager;
  private final Set<String> gone = new HashSet<>();
  private long expiryNanos = System.nanoTime();

  public LiveExecutorCache(BlockManager blockManager) {
    this.blockManager = blockManager;
  }

  @Override
  public synchronized BlockManagerId executorAt(BlockManagerId place) throws IOException {
    String id = place.executorId();
    // Spark keeps the list for a minute.
    BlockManagerId executor = find(id, false);
    if (executor == null && !gone.contains(id) && System.nanoTime() - expiryNanos >= 0) {
      executor = find(id, true);
      expiryNanos = System.nanoTime() + FRESHNESS.toNanos();
    }
    if (executor == null) {
      gone.add(id);
      throw new IOException("it has left, and the shuffle service has its files");
    }
    return ExecutorAddressResolver.asTracked().executorAt(executor);
  }

  private @Nullable BlockManagerId find(String id, boolean askDriver) {
    return ScalaCollections.toList(blockManager.getPeers(askDriver)).stream()
        .filter(peer -> peer.executorId().equals(id))
        .findAny()
        .orElse(null);
  }
}
