package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.Transport;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.rdma.Connection;
import dev.slipstream.rdma.Device;
import dev.slipstream.rdma.Endpoint;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.Region;
import dev.slipstream.rdma.messages.Channel;
import dev.slipstream.rdma.messages.MessageLimits;
import dev.slipstream.rdma.messages.Messenger;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.transport.ArenaAccess;
import dev.slipstream.shuffle.transport.ArenaDescriptor;
import dev.slipstream.shuffle.transport.RdmaLocation;
import dev.slipstream.shuffle.transport.rendezvous.FileFeed;
import dev.slipstream.shuffle.transport.rendezvous.FileMessage;
import dev.slipstream.shuffle.transport.rendezvous.OwnBlocks;
import dev.slipstream.shuffle.transport.rendezvous.RemoteFiles;
import dev.slipstream.shuffle.transport.rendezvous.Renewal;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.function.LongSupplier;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's RDMA device, with the connections that it makes and those that it admits. */
public final class RdmaService implements Arena.Registrar, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RdmaService.class);
  private static final int READ_DEPTH = 256;
  private static final int OWNER_DEPTH = 16;
  private static final int CHORES_AT_ONCE = 8;
  private static final int IDLE_THREAD_SECONDS = 10;
  private static final int FRAME_BYTES = 1024;
  private static final int WINDOW = 4;
  private static final int CHUNK_BYTES = 64 << 10;

  /** A reader's way to the owner's side of the handshake. */
  public interface Handshake {
    /** Takes our endpoint's offer to the owner. */
    void hello(byte[] offer) throws IOException;

    /** Brings back the answer of the owner's endpoint. Asking again shows that we are alive. */
    byte[] answer() throws IOException;
  }

  private final Device device;
  private final Settings settings;
  private final LongSupplier nanoClock;
  private final BudgetedPools pools;
  private final LandingPool landing;
  private final Messenger messenger;
  private final Connections connections;
  private final Admissions admissions;
  private final ExecutorService feeders;
  private final ExecutorService chores =
      ThreadUtils.newDaemonCachedThreadPool("slipstream-rdma", CHORES_AT_ONCE, IDLE_THREAD_SECONDS);
  private final AtomicReference<Throwable> registrationFailure = new AtomicReference<>();

  /** Takes over the device, also if this fails. */
  public RdmaService(
      Device device, int taskSlots, Settings settings, MemoryBudget budget, LongSupplier nanoClock)
      throws IOException {
    this.device = device;
    this.settings = settings;
    this.nanoClock = nanoClock;
    RdmaSettings rdma = settings.rdma();
    // A dead peer holds one thread and a window of slices until its deadline. More must be left.
    int threads = Math.max(4, Math.min(taskSlots, 16));
    int chunks = threads * WINDOW * FileMessage.MAX_BYTES / CHUNK_BYTES;
    admissions = new Admissions(rdma.maxPeers(), rdma.idleTimeout().multipliedBy(2), nanoClock);
    feeders =
        ThreadUtils.newDaemonCachedThreadPool("slipstream-feed", threads, IDLE_THREAD_SECONDS);
    pools = new BudgetedPools(device, budget);
    try {
      landing = new LandingPool(pools, taskSlots);
      connections = new Connections(pools, rdma.maxPeers(), settings.peerTimeout());
      messenger = new Messenger(pools, messageLimits(settings), chunks, threads);
    } catch (IOException | RuntimeException e) {
      device.close();
      pools.close();
      throw e;
    }
  }

  private static MessageLimits messageLimits(Settings settings) {
    return new MessageLimits(
        FRAME_BYTES, WINDOW, CHUNK_BYTES, FileMessage.MAX_BYTES, settings.peerTimeout());
  }

  /** Verbs or fabric. */
  public Transport transport() {
    return Transport.valueOf(device.attributes().provider().toUpperCase(Locale.ROOT));
  }

  /** Two devices can connect only if this is the same. */
  public String kind() {
    boolean datagrams = device.attributes().connection() == Connection.DATAGRAM;
    return transport() + (datagrams ? " with datagrams" : "");
  }

  /** How peers name the arena to this device. Null if its first segment is not registered. */
  public @Nullable RdmaLocation locate(Arena arena) {
    boolean virtual = device.attributes().memory().virtualAddresses();
    OptionalLong key = arena.firstKey();
    return key.isEmpty()
        ? null
        : new RdmaLocation(
            kind(), virtual, virtual ? arena.memory().address() : 0, key.getAsLong());
  }

  @Override
  public OptionalLong register(long address, long length) {
    try {
      return OptionalLong.of(
          device.register(address, length, Region.Access.REMOTE_READ).remote().key());
    } catch (RdmaException e) {
      if (registrationFailure.compareAndSet(null, e)) {
        LOG.warn(
            "Other hosts will have to ask for part of this executor's map output: {}",
            e.getMessage());
      }
      return OptionalLong.empty();
    }
  }

  /** Why a segment could not be registered, if that has happened. */
  public Optional<Throwable> registrationFailure() {
    return Optional.ofNullable(registrationFailure.get());
  }

  private Endpoint newEndpoint(int depth) throws RdmaException {
    return device.createEndpoint(
        EndpointOptions.depths(
            Math.min(depth, device.attributes().limits().depth()),
            messageLimits(settings).receiveDepth()));
  }

  public ArenaAccess connect(ArenaDescriptor offer, RdmaLocation target, Handshake handshake)
      throws IOException {
    Duration timeout = settings.peerTimeout();
    // If the owner is gone or has dropped us, the next read finds that out.
    Renewal renewal =
        new Renewal(settings.rdma().idleTimeout(), nanoClock, () -> later(handshake::answer));
    Endpoint endpoint = newEndpoint(READ_DEPTH);
    connections.add(endpoint, target);
    RemoteFiles files =
        new RemoteFiles(
            messenger, endpoint, offer.tokenBytes(), timeout, renewal, () -> onClose(renewal));
    try {
      handshake.hello(endpoint.offer());
      endpoint.connect(handshake.answer(), timeout);
    } catch (IOException | RuntimeException e) {
      files.close();
      throw e;
    }
    Counter counter = transport() == Transport.VERBS ? Counter.READ_VERBS : Counter.READ_FABRIC;
    return new RdmaAccess(
        endpoint, files, landing, offer.layout(), target, timeout, renewal, counter);
  }

  private void onClose(Renewal renewal) {
    if (!renewal.hasLapsed() && connections.noteFailure()) {
      later(Executors.callable(connections::check));
    }
  }

  private void later(Callable<?> chore) {
    try {
      var unused = chores.submit(chore);
    } catch (RejectedExecutionException e) {
      LOG.debug("A chore is left undone: the executor is stopping");
    }
  }

  /** Connects an endpoint to a reader's. Its reads of the arena need no thread of the shuffle. */
  public void admit(String executorId, long nonce, byte[] offer, OwnBlocks blocks, byte[] token)
      throws IOException {
    Endpoint endpoint = newEndpoint(OWNER_DEPTH);
    Channel channel = messenger.open(endpoint, new FileFeed(blocks, token, feeders));
    try {
      admissions.add(executorId, nonce, channel, endpoint.accept(offer));
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e;
    }
  }

  public byte[] answerFor(long nonce) throws IOException {
    return admissions.renew(nonce);
  }

  /** Closes the endpoints of readers that are dead, or no longer read. */
  public void sweep() {
    admissions.dropSilent();
  }

  /** Offers what the messages have done as metrics. */
  public void publish(BiConsumer<String, LongSupplier> gauges) {
    gauges.accept("rdma.connections", messenger::openChannels);
    gauges.accept("rdma.freePoolBytes", () -> (long) messenger.freeChunks() * CHUNK_BYTES);
    gauges.accept("rdma.eagerMessages", () -> messenger.totals().eagerMessages());
    gauges.accept("rdma.rendezvousMessages", () -> messenger.totals().rendezvousMessages());
    gauges.accept("rdma.rendezvousReads", () -> messenger.totals().reads());
    gauges.accept("rdma.acknowledgements", () -> messenger.totals().acknowledgements());
  }

  @Override
  public void close() {
    chores.shutdownNow();
    feeders.shutdownNow();
    messenger.close();
    device.close();
    pools.close();
  }

  @Override
  public String toString() {
    return transport() + " on " + device.attributes().description();
  }
}
