package dev.slipstream.rdma;

import java.time.Duration;
import java.util.OptionalInt;
import java.util.function.Consumer;

/**
 * One end of a reliable connection to one peer. Any number of threads may call it at once.
 *
 * <p><b>Connecting</b> takes one round trip on a side channel, which decides who is admitted:
 *
 * <pre>
 *   caller                                  listener
 *   offer = offer()             ------&gt;     answer = accept(offer)
 *   connect(answer, timeout)    &lt;------
 * </pre>
 *
 * <p><b>Order.</b> Each queue completes in the order of posting, and messages arrive in the order
 * of sending. A send may wait for the peer to post a receive, and hold up what follows it. Other
 * requests may overtake each other unless fenced. A completed write has arrived; a completed send
 * means only that its buffer is free.
 *
 * <p><b>Memory</b> that a request names belongs to the device until that request or a later one of
 * its queue has completed, or the endpoint has failed or is closed. A datagram provider cannot take
 * a request back, and then holds on to {@link MemoryRegion#isWithheld its memory}.
 *
 * <p><b>Failure.</b> The first error or timeout stops the endpoint for good, before anyone hears of
 * it. Every open request then completes with an error, signalled or not, and later calls throw a
 * {@link WrongStateException} with that first cause. A dead peer may be silent: only a wait with a
 * timeout is sure to notice. A failed endpoint holds nothing native.
 *
 * <p><b>Handlers</b> run one at a time for each endpoint and with no lock held, on the device's
 * thread or on one that is in {@link #poll}, {@link #await} or a {@link BatchRead}. They may post a
 * {@link WorkRequest} and close, but must not wait. One that throws fails the endpoint.
 */
public interface RdmaEndpoint extends AutoCloseable {
  /** An endpoint only ever moves down this list. */
  enum State {
    /** Made. Receives may be posted from here on. */
    INITIAL,
    /** It has offered or accepted, and the connection is under way. */
    READY,
    CONNECTED,
    ERROR,
    CLOSED
  }

  State state();

  /** Whether it has neither failed nor been closed. */
  default boolean isOpen() {
    State state = state();
    return state != State.ERROR && state != State.CLOSED;
  }

  /** The caller's first step. */
  byte[] offer() throws RdmaException;

  /**
   * The listener's only step, which does not wait. The endpoint is connected at the latest when its
   * first message arrives. If the caller never comes, it stays ready until it is closed.
   */
  byte[] accept(byte[] offer) throws RdmaException;

  /** The caller's second step. A route that drops packets may show only in the first read. */
  void connect(byte[] answer, Duration timeout) throws RdmaException;

  /**
   * For a listener that wants to speak first. Only on a {@link ConnectionMode#MANAGED} connection
   * does this mean that the caller has connected too; on others, let the caller speak first.
   */
  void awaitConnected(Duration timeout) throws RdmaException;

  /** The traffic class that the device reports for this connection, if it has such a thing. */
  OptionalInt trafficClass() throws RdmaException;

  /** Sets the handler for one kind of completion. Those of a kind with no handler are dropped. */
  void on(Completion.Kind kind, Completion.Handler handler);

  /** Sets the handler that hears of a failure, once, after the last completion. */
  void onFailure(Consumer<RdmaException> handler);

  /**
   * Starts a request. It never waits, runs no handler and allocates nothing. The request object may
   * be reused at once.
   *
   * @return for all but a receive, a ticket to {@link #await}
   * @throws QueueFullException if its queue is full, which leaves the endpoint as it was
   */
  long post(WorkRequest request) throws RdmaException;

  /**
   * Starts the reads, as far as the queue has room, and never waits. No handler hears of them.
   *
   * @param timeout how long the peer may leave them unanswered
   */
  BatchRead start(ReadBatch reads, Duration timeout) throws RdmaException;

  /**
   * Waits until the ticket's request, which must be signalled, and all before it are complete and
   * have left the queue. An interrupt does not end the wait.
   *
   * @throws TimedOutException after failing the endpoint
   */
  void await(long ticket, Duration timeout) throws RdmaException;

  /**
   * Handles the completions that are there, without waiting.
   *
   * @return how many this call passed to handlers
   * @throws WrongStateException once it has failed or is closed, after the handlers have run
   */
  int poll() throws RdmaException;

  /**
   * The one way to all that not every provider can do.
   *
   * @throws NotSupportedException if {@link DeviceAttributes#extensions} lacks it
   */
  <T> T extension(ProviderExtension<T> extension) throws NotSupportedException;

  /**
   * Drops all open requests without telling their handlers. It does not wait for a handler that
   * another thread has already begun to call.
   */
  @Override
  void close();
}
