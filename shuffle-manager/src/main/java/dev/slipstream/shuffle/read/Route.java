package dev.slipstream.shuffle.read;

import dev.slipstream.common.metrics.FallbackKinds;
import org.jspecify.annotations.Nullable;

/** The ways to a block, best first. What fails on one goes on by the next that can have it. */
enum Route {
  /** Brings nothing. It waits for owners that were slow to answer, whose blocks then go on. */
  HANDSHAKE(FallbackKinds.PEER_BY_TCP),

  ARENA(FallbackKinds.LEFT_ARENA),
  FILES(FallbackKinds.LEFT_FILES),
  RENDEZVOUS(FallbackKinds.LEFT_RENDEZVOUS),
  FETCH(FallbackKinds.FETCHED_AGAIN),
  /** For all of a reader's blocks or for none, and so never after a failure. */
  MERGED(FallbackKinds.LEFT_MERGED),
  /** Block by block, since a batch could span some that an earlier fetch has brought. */
  REFETCH(FallbackKinds.FETCHED_AGAIN);

  /** What the UI says when this way fails. */
  final String fallbackKind;

  Route(String fallbackKind) {
    this.fallbackKind = fallbackKind;
  }

  boolean comesAfter(@Nullable Route failed) {
    return failed == null || compareTo(failed) > 0;
  }
}
