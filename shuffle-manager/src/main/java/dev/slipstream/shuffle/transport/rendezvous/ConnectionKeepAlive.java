package dev.slipstream.shuffle.transport.rendezvous;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/**
 * A reader's side of {@link dev.slipstream.shuffle.transport.rdma.InboundConnections}: while a
 * connection is used, the owner hears of it twice in each idle timeout. The owner waits for two
 * timeouts, so the reader always lets go first.
 */
public final class ConnectionKeepAlive {
  private final Duration idleTimeout;
  private final LongSupplier nanoClock;
  private final Runnable tellOwner;
  private final AtomicLong toldNanos;

  /** {@code tellOwner} must not block. */
  public ConnectionKeepAlive(Duration idleTimeout, LongSupplier nanoClock, Runnable tellOwner) {
    this.idleTimeout = idleTimeout;
    this.nanoClock = nanoClock;
    this.tellOwner = tellOwner;
    toldNanos = new AtomicLong(nanoClock.getAsLong());
  }

  public void noteUse() {
    long told = toldNanos.get();
    long now = nanoClock.getAsLong();
    if (now - told > idleTimeout.toNanos() / 2 && toldNanos.compareAndSet(told, now)) {
      tellOwner.run();
    }
  }

  public boolean hasLapsed() {
    return nanoClock.getAsLong() - toldNanos.get() > idleTimeout.toNanos();
  }
}
