package dev.slipstream.rdma.engine;

import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.TimedOutException;
import dev.slipstream.rdma.WrongStateException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Waits for an endpoint: it polls for a moment, then sleeps until the device's thread has an event,
 * or, where no event will come, for ever longer times. Call it without the lock.
 */
record EndpointWaiter(NativeDevice device, EndpointQueues queues) {
  /** What to wait for. */
  enum Goal {
    CONNECTED,
    TICKET,
    ROOM
  }

  private static final long SPIN_NANOS = 50_000;
  private static final long MAX_PARK_NANOS = 1_000_000;
  private static final long MAX_SLEEP_MILLIS = 100;

  /** A longer gap was a pause of this process, and no fault of the peer's. */
  static final long MAX_COUNTED_NANOS = TimeUnit.MILLISECONDS.toNanos(2 * MAX_SLEEP_MILLIS);

  /** Polls once and runs the handlers. Returns how many it called. */
  int poll() {
    synchronized (queues.lock) {
      queues.look();
    }
    return queues.dispatcher.run();
  }

  /** Leaves the endpoint to the device's thread. Returns whether an event will wake that. */
  boolean handOver() {
    if (!queues.waitsByEvent()) {
      return false;
    }
    EventLoop.Next next = queues.arm();
    if (next != EventLoop.Next.ON_EVENT) {
      queues.wake();
    }
    return next == EventLoop.Next.ON_EVENT;
  }

  void await(Goal goal, long value, Duration timeout) throws RdmaException {
    if (!tryAwait(goal, value, timeout)) {
      throw timeOut(goal, timeout);
    }
  }

  /** Returns false if the time runs out, which leaves the endpoint as it is. */
  boolean tryAwait(Goal goal, long value, Duration timeout) throws RdmaException {
    synchronized (queues.lock) {
      if (hasReached(goal, value)) {
        return true;
      }
    }
    long limitNanos = TimeUnit.NANOSECONDS.convert(timeout);
    long lastNanos = System.nanoTime();
    boolean interrupted = false;
    try {
      for (long waitedNanos = 0; ; ) {
        poll();
        boolean slept;
        synchronized (queues.lock) {
          if (hasReached(goal, value)) {
            handOver();
            return true;
          }
          if (waitedNanos >= limitNanos) {
            handOver();
            // A slow handler is no fault of the peer's.
            return goal == Goal.TICKET && queues.sends.completed() >= value;
          }
          slept = waitedNanos >= SPIN_NANOS && handOver();
          // Handing over may itself have seen the completion.
          if (slept && !hasReached(goal, value)) {
            interrupted |= sleep(limitNanos - waitedNanos);
          }
        }
        if (waitedNanos < SPIN_NANOS) {
          Thread.onSpinWait();
        } else if (!slept) {
          interrupted |= Thread.interrupted();
          LockSupport.parkNanos(Math.min(waitedNanos / 4, MAX_PARK_NANOS));
        }
        long nowNanos = System.nanoTime();
        waitedNanos += Math.min(nowNanos - lastNanos, MAX_COUNTED_NANOS);
        lastNanos = nowNanos;
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Throws if it never will. */
  private boolean hasReached(Goal goal, long value) throws WrongStateException {
    // A request keeps its place until it is handled, and the caller may want that place next.
    boolean handled = queues.sends.retired() >= value || queues.cause() != null;
    if (goal == Goal.TICKET && queues.sends.completed() >= value && handled) {
      return true;
    }
    queues.requireOpen();
    return switch (goal) {
      case CONNECTED -> queues.state() == RdmaEndpoint.State.CONNECTED;
      case ROOM -> queues.sends.room() >= value;
      case TICKET -> false;
    };
  }

  /** Returns whether it was interrupted. */
  @SuppressWarnings("WaitNotInLoop") // The loop is the caller's.
  private boolean sleep(long mostNanos) {
    try {
      queues.lock.wait(Math.min(TimeUnit.NANOSECONDS.toMillis(mostNanos) + 1, MAX_SLEEP_MILLIS));
      return false;
    } catch (InterruptedException e) {
      return true;
    }
  }

  TimedOutException timeOut(Goal goal, Duration timeout) {
    String what = goal == Goal.CONNECTED ? "a connection" : "an RDMA request";
    String cause = what + " on " + device + " got no answer in " + timeout.toMillis() + " ms";
    synchronized (queues.lock) {
      queues.fail(cause);
    }
    return new TimedOutException(cause);
  }
}
