package dev.slipstream.rdma;

import java.time.Duration;

/**
 * One end of a reliable connection. Any number of threads may read through it at once.
 *
 * <p>The first failure or timeout closes the endpoint before it is thrown, and every later call
 * throws that same cause. So a read's target is free for reuse as soon as {@link #await} has
 * returned, or either call has thrown an {@link RdmaException}.
 */
public interface Endpoint extends AutoCloseable {
  /** What the other end passes to {@link #connect}. */
  byte[] address();

  /** Connects, once. Both ends must have done so before either reads. */
  void connect(byte[] peerAddress) throws RdmaException;

  /**
   * Starts the reads, waiting for earlier ones only where the depth requires it.
   *
   * @return the ticket to {@link #await}
   */
  long post(ReadBatch reads, Duration timeout) throws RdmaException;

  /** Waits until the ticket's reads have landed. An interrupt does not end the wait. */
  void await(long ticket, Duration timeout) throws RdmaException;

  boolean isOpen();

  @Override
  void close();
}
