package dev.slipstream.rdma;

import java.time.Duration;

/**
 * A {@link ReadBatch} under way, for one thread at a time. Reads for which the queue had no room
 * are posted by these calls. After an exception the endpoint has failed or is closed.
 */
public interface BatchRead {
  /**
   * Waits at most so long for an answer, and returns whether all reads are complete.
   *
   * @throws TimedOutException once the batch's own timeout has passed
   */
  boolean poll(Duration patience) throws RdmaException;

  /** Waits until all reads are complete. An interrupt does not end the wait. */
  void await() throws RdmaException;
}
