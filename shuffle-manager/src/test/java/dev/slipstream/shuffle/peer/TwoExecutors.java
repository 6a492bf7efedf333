package dev.slipstream.shuffle.peer;

import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.Outputs;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import org.apache.spark.SparkConf;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import scala.Option;

/** An owner and a reader in one process, with a device each and a courier between them. */
public final class TwoExecutors implements HandshakeChannel, AutoCloseable {
  static final BlockManagerId READER = BlockManagerId.apply("1", "host", 1, Option.empty());
  static final BlockManagerId OWNER = BlockManagerId.apply("2", "host", 2, Option.empty());

  final MemoryBudget budget = MemoryBudget.unlimited();
  final AtomicLong clockNanos;
  final AtomicInteger segmentsAllowed = new AtomicInteger(100);
  final Semaphore hellos = new Semaphore(0);
  final Semaphore answers = new Semaphore(0);
  final RdmaService owner;
  final RdmaService reader;
  public final MapOutputStore store;
  final ArenaDescriptor offer;
  HandshakeServer handshakeServer;

  public TwoExecutors(
      RdmaDevice owners, RdmaDevice readers, SparkConf conf, LocalBlockProvider blocks)
      throws IOException {
    this(owners, readers, conf, blocks, 12, new AtomicLong());
  }

  TwoExecutors(
      RdmaDevice owners,
      RdmaDevice readers,
      SparkConf conf,
      LocalBlockProvider blocks,
      int arenaMebibytes,
      AtomicLong clockNanos)
      throws IOException {
    this.clockNanos = clockNanos;
    long inFlight = SparkBlockTransfers.maxBytesInFlight(conf);
    Settings settings = Settings.from(conf.setIfMissing(Settings.PEER_TIMEOUT, "60s"));
    owner = new RdmaService(owners, 1, inFlight, settings, budget, clockNanos::get);
    reader =
        new RdmaService(
            readers,
            conf.getInt("spark.executor.cores", 1),
            inFlight,
            settings,
            budget,
            clockNanos::get);
    store =
        Outputs.newStore(
            arenaMebibytes,
            (address, length) ->
                segmentsAllowed.getAndDecrement() > 0 ? owner.register(address, length) : null);
    offer = ArenaDescriptor.of(store.arena(), owner.locate(store.arena()));
    handshakeServer =
        new HandshakeServer(
            () -> new ExecutorDescriptor("app", "2", List.of("/dir"), true, offer), owner, blocks);
  }

  @Override
  public byte[] fetch(BlockManagerId peer, BlockId block) throws IOException {
    byte[] answer = handshakeServer.answer(block).nioByteBuffer().array();
    answers.release(answer.length > 0 ? 1 : 0);
    return answer;
  }

  @Override
  public void upload(BlockManagerId peer, BlockId block, byte[] bytes) throws IOException {
    StreamCallbackWithID receiver = handshakeServer.receive(block);
    receiver.onData("", ByteBuffer.wrap(bytes));
    receiver.onComplete("");
    hellos.release();
  }

  TransportNegotiator negotiator(TransportType transport) {
    return new TransportNegotiator(
        "app",
        this,
        transport,
        new ShuffleFileAccess(true, false),
        reader,
        Optional.empty(),
        new ExecutorEventBuffer());
  }

  /** Connects by RDMA. */
  public PeerAccess connect() {
    return meetAs(READER.executorId());
  }

  PeerAccess meetAs(String readerId) {
    return negotiator(reader.transport())
        .connect(BlockManagerId.apply(readerId, "host", 1, Option.empty()), OWNER, () -> {});
  }

  /** The owner closes all its connections. */
  public void dropReaders() {
    clockNanos.addAndGet(Duration.ofDays(3).toNanos());
    owner.sweep();
  }

  static long gauge(RdmaService service, String name) {
    Map<String, LongSupplier> gauges = new HashMap<>();
    service.publish(gauges::put);
    return gauges.get(name).getAsLong();
  }

  @Override
  public void close() {
    reader.close();
    owner.close();
    store.close();
  }
}
