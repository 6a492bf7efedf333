package dev.slipstream.shuffle.peer;

import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.PeerArena;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What can be had from an executor without asking it. All else comes by Spark's own fetch.
 *
 * @param arena null if its memory cannot be read one-sidedly
 * @param localDirs where to open its shuffle files; empty if they are not to be opened
 * @param lifetime if there is no arena, how long it is remembered
 * @param rdmaFailed whether RDMA should work, and did not
 * @param mayHoldRaw whether a fetch from it may bring frames that are not compressed
 */
public record PeerAccess(
    @Nullable PeerArena arena,
    List<String> localDirs,
    Duration lifetime,
    boolean rdmaFailed,
    boolean mayHoldRaw) {
  private static final Duration AFTER_FAILURE = Duration.ofSeconds(30);
  private static final Duration USUAL = Duration.ofMinutes(10);

  /** A peer with which no handshake has succeeded. */
  public static final PeerAccess UNKNOWN =
      new PeerAccess(null, List.of(), AFTER_FAILURE, false, true);

  public static PeerAccess reached(ArenaAccess access, List<String> localDirs, boolean raw) {
    return new PeerAccess(new PeerArena(access), localDirs, USUAL, false, raw);
  }

  public static PeerAccess unreached(List<String> localDirs, boolean rdmaFailed, boolean raw) {
    return new PeerAccess(null, localDirs, USUAL, rdmaFailed, raw);
  }

  /** Null unless output that is not in its arena can be had by RDMA. */
  public @Nullable FileTransferClient files() {
    return arena == null || arena.access().hasFailed() ? null : arena.access().files();
  }

  boolean isObsolete(Duration age) {
    return arena != null ? arena.access().isObsolete() : age.compareTo(lifetime) > 0;
  }

  void close() {
    if (arena != null) {
      arena.access().close();
    }
  }
}
