package dev.slipstream.shuffle.peer;

import dev.slipstream.common.conf.Settings;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.storage.BlockManagerId;
import scala.Option;

/**
 * One reader's view of a large cluster. Each owner has a handshake and a connection of its own, and
 * behind those all share one arena and one device, since a thousand would take many gigabytes.
 */
public final class ManyOwners implements AutoCloseable {
  public final MapOutputStore store;

  private final TwoExecutors two;
  private final PeerTable table;

  /** {@code onHandshake} runs on the thread of each, before it begins. */
  public ManyOwners(
      RdmaDevice owners,
      RdmaDevice reader,
      SparkConf conf,
      LocalBlockProvider blocks,
      int arenaMebibytes,
      AtomicLong clockNanos,
      Consumer<BlockManagerId> onHandshake)
      throws IOException {
    two = new TwoExecutors(owners, reader, conf, blocks, arenaMebibytes, clockNanos);
    store = two.store;
    TransportNegotiator negotiator = two.negotiator(two.reader.transport());
    PeerTable.Handshake handshake =
        (self, owner, heard) -> {
          onHandshake.accept(owner);
          // An owner keeps one connection for each name of a reader.
          var alias = BlockManagerId.apply("for " + owner.port(), "host", 1, Option.empty());
          return negotiator.connect(alias, TwoExecutors.OWNER, heard);
        };
    Duration timeout = Settings.from(conf).peerTimeout();
    table =
        new PeerTable(handshake, negotiator.events(), PeerAccess.UNKNOWN, timeout, clockNanos::get);
  }

  /** To Spark's own fetch all are the local context, whose files it then reads. */
  public static List<BlockManagerId> ids(int count) {
    return IntStream.rangeClosed(1, count)
        .mapToObj(port -> BlockManagerId.apply("driver", "host", port, Option.empty()))
        .toList();
  }

  public Map<BlockManagerId, PeerAccess> reach(List<BlockManagerId> owners) {
    return table.reach(TwoExecutors.READER, owners, () -> {});
  }

  public long requestsSent() {
    return TwoExecutors.gauge(two.reader, "rdma.eagerMessages");
  }

  @Override
  public void close() {
    table.close();
    two.close();
  }
}
