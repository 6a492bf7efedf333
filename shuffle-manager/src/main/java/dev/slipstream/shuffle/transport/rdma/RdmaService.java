package dev.slipstream.shuffle.transport.rdma;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.EndpointOptions;
import dev.slipstream.rdma.MemoryRegion;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaEndpoint;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.messages.MessageChannel;
import dev.slipstream.rdma.messages.MessageLimits;
import dev.slipstream.rdma.messages.MessageService;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.transport.arena.ArenaAccess;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.arena.RdmaLocation;
import dev.slipstream.shuffle.transport.rendezvous.ConnectionKeepAlive;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferClient;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferMessage;
import dev.slipstream.shuffle.transport.rendezvous.FileTransferServer;
import dev.slipstream.shuffle.transport.rendezvous.LocalBlockProvider;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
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

/** An executor's RDMA device, with the connections that it makes and those that it accepts. */
public final class RdmaService implements Arena.Registrar, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RdmaService.class);
  private static final int READ_DEPTH = 256;
  private static final int OWNER_DEPTH = 16;
  private static final int BACKGROUND_THREADS = 8;
  private static final int ACCEPT_THREADS = 4;
  private static final int REQUEST_THREADS = 16;
  private static final long MAX_ANSWER_PAUSE_MILLIS = 128;
  private static final int IDLE_THREAD_SECONDS = 10;
  private static final int FRAME_BYTES = 1024;
  private static final int WINDOW = 4;
  private static final int CHUNK_BYTES = 64 << 10;

  /** A reader's way to the owner's side of the handshake. */
  public interface EndpointExchange {
    /** Takes our endpoint's offer to the owner. */
    void hello(byte[] offer) throws IOException;

    /**
     * Brings back the answer of the owner's endpoint, which is empty until that is made. Asking
     * again shows that we are alive.
     */
    byte[] answer() throws IOException;
  }

  private final RdmaDevice device;
  private final Settings settings;
  private final LongSupplier nanoClock;
  private final BudgetedBufferPools pools;
  private final ReadBufferPool readBuffers;
  private final MessageService messageService;
  private final OutboundConnections outbound;
  private final InboundConnections inbound;
  private final ExecutorService fileThreads;
  private final ExecutorService requestThreads;
  private final ExecutorService background =
      ThreadUtils.newDaemonCachedThreadPool(
          "slipstream-rdma", BACKGROUND_THREADS, IDLE_THREAD_SECONDS);
  private final ExecutorService acceptThreads =
      ThreadUtils.newDaemonCachedThreadPool(
          "slipstream-accept", ACCEPT_THREADS, IDLE_THREAD_SECONDS);
  private final AtomicReference<Throwable> registrationFailure = new AtomicReference<>();

  /** Takes over the device, also if this fails. */
  public RdmaService(
      RdmaDevice device,
      int taskSlots,
      long maxBytesInFlight,
      Settings settings,
      MemoryBudget budget,
      LongSupplier nanoClock)
      throws IOException {
    this.device = device;
    this.settings = settings;
    this.nanoClock = nanoClock;
    RdmaSettings rdma = settings.rdma();
    // A dead peer holds one thread and a window of slices until its deadline. More must be left.
    int threads = Math.max(4, Math.min(taskSlots, 16));
    int chunks = threads * WINDOW * FileTransferMessage.MAX_BYTES / CHUNK_BYTES;
    inbound = new InboundConnections(settings, nanoClock, acceptThreads);
    fileThreads =
        ThreadUtils.newDaemonCachedThreadPool("slipstream-files", threads, IDLE_THREAD_SECONDS);
    requestThreads =
        ThreadUtils.newDaemonCachedThreadPool(
            "slipstream-requests", REQUEST_THREADS, IDLE_THREAD_SECONDS);
    pools = new BudgetedBufferPools(device, budget);
    try {
      readBuffers = new ReadBufferPool(pools, taskSlots, maxBytesInFlight);
      outbound = new OutboundConnections(pools, rdma.maxPeers(), settings.peerTimeout());
      messageService = new MessageService(pools, messageLimits(settings), chunks, threads);
    } catch (IOException | RuntimeException e) {
      device.close();
      pools.close();
      throw e;
    }
  }

  private static MessageLimits messageLimits(Settings settings) {
    return new MessageLimits(
        FRAME_BYTES, WINDOW, CHUNK_BYTES, FileTransferMessage.MAX_BYTES, settings.peerTimeout());
  }

  /** Verbs or fabric. */
  public TransportType transport() {
    return TransportType.valueOf(device.attributes().provider().toUpperCase(Locale.ROOT));
  }

  /** Two devices can connect only if this is the same. */
  public String kind() {
    boolean datagrams = device.attributes().connection() == ConnectionMode.DATAGRAM;
    return transport() + (datagrams ? " with datagrams" : "");
  }

  /** How peers name the arena to this device. Null if its first segment is not registered. */
  public @Nullable RdmaLocation locate(Arena arena) {
    boolean virtual = device.attributes().memory().virtualAddresses();
    OptionalLong key = arena.firstKey();
    long address = virtual ? arena.memory().address() : 0;
    return key.isEmpty() ? null : new RdmaLocation(kind(), virtual, address, key.getAsLong());
  }

  @Override
  public @Nullable MemoryRegion register(long address, long length) {
    try {
      return device.register(address, length, MemoryRegion.Access.REMOTE_READ);
    } catch (RdmaException e) {
      if (registrationFailure.compareAndSet(null, e)) {
        LOG.warn(
            "Other hosts will have to ask for part of this executor's map output: {}",
            e.getMessage());
      }
      return null;
    }
  }

  /** Why a segment could not be registered, if that has happened. */
  public Optional<Throwable> registrationFailure() {
    return Optional.ofNullable(registrationFailure.get());
  }

  private RdmaEndpoint newEndpoint(int depth) throws RdmaException {
    int allowed = Math.min(depth, device.attributes().limits().depth());
    int receiveDepth = messageLimits(settings).receiveDepth();
    return device.createEndpoint(EndpointOptions.depths(allowed, receiveDepth));
  }

  public ArenaAccess connect(ArenaDescriptor offer, RdmaLocation target, EndpointExchange exchange)
      throws IOException {
    Duration timeout = settings.peerTimeout();
    // If the owner is gone or has dropped us, the next read finds that out.
    ConnectionKeepAlive keepAlive =
        new ConnectionKeepAlive(
            settings.rdma().idleTimeout(), nanoClock, () -> later(exchange::answer));
    RdmaEndpoint endpoint = newEndpoint(READ_DEPTH);
    outbound.add(endpoint, target);
    Runnable closed = () -> onClose(keepAlive);
    FileTransferClient files =
        new FileTransferClient(
            messageService,
            endpoint,
            offer.tokenBytes(),
            timeout,
            keepAlive,
            requestThreads,
            closed);
    try {
      exchange.hello(endpoint.offer());
      endpoint.connect(awaitAnswer(exchange), timeout);
    } catch (IOException | RuntimeException e) {
      files.close();
      throw e;
    }
    Counter counter = transport() == TransportType.VERBS ? Counter.READ_VERBS : Counter.READ_FABRIC;
    return new RdmaArenaAccess(
        endpoint,
        files,
        readBuffers,
        offer,
        timeout,
        keepAlive,
        counter,
        new SegmentKeys(),
        this::releaseLater);
  }

  /** The owner itself refuses if its queue of readers stands still. */
  private static byte[] awaitAnswer(EndpointExchange exchange) throws IOException {
    for (long millis = 1; ; millis = Math.min(2 * millis, MAX_ANSWER_PAUSE_MILLIS)) {
      byte[] answer = exchange.answer();
      if (!Arrays.equals(answer, InboundConnections.NOT_YET)) {
        return answer;
      }
      try {
        Thread.sleep(millis);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException("interrupted while waiting for the owner's endpoint");
      }
    }
  }

  /** Also while the executor stops, or the buffer's pool would stay mapped. */
  private void releaseLater(Runnable release) {
    try {
      var unused = background.submit(release);
    } catch (RejectedExecutionException e) {
      release.run();
    }
  }

  private void onClose(ConnectionKeepAlive keepAlive) {
    if (!keepAlive.hasLapsed() && outbound.noteFailure()) {
      later(Executors.callable(outbound::check));
    }
  }

  private void later(Callable<?> task) {
    try {
      var unused = background.submit(task);
    } catch (RejectedExecutionException e) {
      LOG.debug("A task is left undone: the executor is stopping");
    }
  }

  /**
   * Has an endpoint connected to a reader's, and does not wait for that. Its reads of the arena
   * need no thread of the shuffle.
   */
  public void accept(
      String executorId, long nonce, byte[] offer, LocalBlockProvider blocks, byte[] token)
      throws IOException {
    inbound.add(executorId, nonce, () -> accept(offer, blocks, token));
  }

  private InboundConnections.Accepted accept(byte[] offer, LocalBlockProvider blocks, byte[] token)
      throws IOException {
    RdmaEndpoint endpoint = newEndpoint(OWNER_DEPTH);
    MessageChannel channel =
        messageService.open(endpoint, new FileTransferServer(blocks, token, fileThreads));
    try {
      return new InboundConnections.Accepted(channel, ByteBuffer.wrap(endpoint.accept(offer)));
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e;
    }
  }

  public byte[] answerFor(long nonce) throws IOException {
    return inbound.renew(nonce);
  }

  /** Closes the endpoints of readers that are dead, or no longer read. */
  public void sweep() {
    inbound.dropSilent();
  }

  /** Offers what the messages have done as metrics. */
  public void publish(BiConsumer<String, LongSupplier> gauges) {
    gauges.accept("rdma.connections", messageService::openChannels);
    gauges.accept("rdma.freePoolBytes", () -> (long) messageService.freeChunks() * CHUNK_BYTES);
    gauges.accept("rdma.eagerMessages", () -> messageService.totals().eagerMessages());
    gauges.accept("rdma.rendezvousMessages", () -> messageService.totals().rendezvousMessages());
    gauges.accept("rdma.rendezvousReads", () -> messageService.totals().reads());
    gauges.accept("rdma.acknowledgements", () -> messageService.totals().acknowledgements());
  }

  @Override
  public void close() {
    acceptThreads.shutdownNow();
    requestThreads.shutdownNow();
    fileThreads.shutdownNow();
    messageService.close();
    device.close();
    // What is queued there gives buffers back, and has nothing left to wait for.
    background.shutdown();
    pools.close();
  }

  @Override
  public String toString() {
    return transport() + " on " + device.attributes().description();
  }
}
