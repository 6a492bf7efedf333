package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.rdma.messages.MessageChannel;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.apache.spark.network.util.JavaUtils;

/**
 * The connections that an owner keeps for its readers, one for each. Any thread may use this.
 *
 * <p>A queue pair takes milliseconds to make, and Spark's network threads have other work. So
 * readers wait in a queue, and ask again until theirs is made.
 *
 * <p>An owner sees no read, and on some fabrics not even a reader's death. So a reader that uses
 * its connection says so now and then, and that of one that falls silent is closed.
 */
final class InboundConnections {
  /** The answer to a reader whose connection is still to be made. */
  static final byte[] NOT_YET = {};

  /** A connection, and its endpoint's answer to the reader's offer. */
  record Accepted(MessageChannel channel, ByteBuffer answer) {}

  private record InboundConnection(
      String readerId, CompletableFuture<Accepted> accepted, long heardNanos) {
    boolean hasClosed() {
      return accepted.isDone()
          && !accepted.isCompletedExceptionally()
          && !accepted.join().channel.isOpen();
    }

    void close() {
      accepted.cancel(false);
      var unused = accepted.thenAccept(made -> made.channel.close());
    }
  }

  private final int most;
  private final Duration lifetime;
  private final Duration timeout;
  private final LongSupplier nanoClock;
  private final Executor threads;

  /** By the reader's nonce. */
  private final Map<Long, InboundConnection> connections = new HashMap<>();

  private int queued;
  private long queueMovedNanos;

  InboundConnections(Settings settings, LongSupplier nanoClock, Executor threads) {
    most = settings.rdma().maxPeers();
    lifetime = settings.rdma().idleTimeout().multipliedBy(2);
    timeout = settings.peerTimeout();
    this.nanoClock = nanoClock;
    this.threads = threads;
  }

  /** Has a connection made, in place of any that this reader had, unless there are too many. */
  synchronized void add(String readerId, long nonce, Callable<Accepted> accept) throws IOException {
    InboundConnection same = connections.get(nonce);
    List<InboundConnection> replaced =
        remove(each -> each.readerId.equals(readerId) || each.equals(same));
    if (connections.size() >= most) {
      throw new IOException(
          "the owner has " + most + " readers by RDMA, which is " + RdmaSettings.MAX_PEERS);
    }

    CompletableFuture<Accepted> accepted = new CompletableFuture<>();
    connections.put(nonce, new InboundConnection(readerId, accepted, nanoClock.getAsLong()));
    if (queued++ == 0) {
      queueMovedNanos = nanoClock.getAsLong();
    }
    threads.execute(() -> make(accept, accepted, replaced));
  }

  private void make(
      Callable<Accepted> accept,
      CompletableFuture<Accepted> accepted,
      List<InboundConnection> replaced) {
    try {
      replaced.forEach(InboundConnection::close);
      Accepted made = accepted.isCancelled() ? null : accept.call();
      if (made != null && !accepted.complete(made)) {
        made.channel.close();
      }
    } catch (Exception | Error e) {
      accepted.completeExceptionally(e);
    }
    synchronized (this) {
      queued--;
      queueMovedNanos = nanoClock.getAsLong();
    }
  }

  /** Notes that the reader is alive, and returns its endpoint's answer, or {@link #NOT_YET}. */
  synchronized byte[] renew(long nonce) throws IOException {
    InboundConnection old = connections.get(nonce);
    if (old == null) {
      throw new IOException("no reader was accepted under this number");
    }
    long nowNanos = nanoClock.getAsLong();
    connections.put(nonce, new InboundConnection(old.readerId, old.accepted, nowNanos));
    try {
      if (old.accepted.isDone()) {
        return JavaUtils.bufferToArray(old.accepted.join().answer.duplicate());
      }
    } catch (CompletionException e) {
      connections.remove(nonce);
      throw new IOException("the owner cannot connect: " + e.getCause(), e);
    }
    if (nowNanos - queueMovedNanos > timeout.toNanos()) {
      throw new IOException("the owner has made no connection in " + timeout.toMillis() + " ms");
    }
    return NOT_YET;
  }

  void dropSilent() {
    long nowNanos = nanoClock.getAsLong();
    remove(each -> nowNanos - each.heardNanos > lifetime.toNanos() || each.hasClosed())
        .forEach(InboundConnection::close);
  }

  private synchronized List<InboundConnection> remove(Predicate<InboundConnection> unwanted) {
    List<InboundConnection> removed = connections.values().stream().filter(unwanted).toList();
    connections.values().removeAll(Set.copyOf(removed));
    return removed;
  }
}
