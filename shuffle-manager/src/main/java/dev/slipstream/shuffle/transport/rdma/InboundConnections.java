package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.rdma.messages.MessageChannel;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.apache.spark.network.util.JavaUtils;

/**
 * The connections that an owner keeps for its readers, one for each. Any thread may use this.
 *
 * <p>An owner sees no read, and on some fabrics not even a reader's death. So a reader that uses
 * its connection says so now and then, and that of one that falls silent is closed.
 */
final class InboundConnections {
  private record InboundConnection(
      String readerId, MessageChannel channel, ByteBuffer answer, long heardNanos) {}

  private final int most;
  private final Duration lifetime;
  private final LongSupplier nanoClock;

  /** By the reader's nonce. */
  private final Map<Long, InboundConnection> connections = new HashMap<>();

  InboundConnections(int most, Duration lifetime, LongSupplier nanoClock) {
    this.most = most;
    this.lifetime = lifetime;
    this.nanoClock = nanoClock;
  }

  /** Takes over the channel, in place of any that this reader had, unless there are too many. */
  synchronized void add(String readerId, long nonce, MessageChannel channel, byte[] answer)
      throws IOException {
    InboundConnection same = connections.get(nonce);
    drop(each -> each.readerId.equals(readerId) || each.equals(same));
    if (connections.size() >= most) {
      throw new IOException(
          "the owner has " + most + " readers by RDMA, which is " + RdmaSettings.MAX_PEERS);
    }
    connections.put(
        nonce,
        new InboundConnection(readerId, channel, ByteBuffer.wrap(answer), nanoClock.getAsLong()));
  }

  /** Notes that the reader is alive, and returns its endpoint's answer. */
  synchronized byte[] renew(long nonce) throws IOException {
    InboundConnection old = connections.get(nonce);
    if (old == null) {
      throw new IOException("no reader was accepted under this number");
    }
    connections.put(
        nonce, new InboundConnection(old.readerId, old.channel, old.answer, nanoClock.getAsLong()));
    return JavaUtils.bufferToArray(old.answer.duplicate());
  }

  synchronized void dropSilent() {
    long nowNanos = nanoClock.getAsLong();
    drop(each -> nowNanos - each.heardNanos > lifetime.toNanos() || !each.channel.isOpen());
  }

  private void drop(Predicate<InboundConnection> unwanted) {
    List<InboundConnection> dropped = connections.values().stream().filter(unwanted).toList();
    connections.values().removeAll(dropped);
    dropped.forEach(each -> each.channel.close());
  }
}
