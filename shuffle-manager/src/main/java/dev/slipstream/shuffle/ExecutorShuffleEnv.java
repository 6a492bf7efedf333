package dev.slipstream.shuffle;

import dev.slipstream.common.compat.CompatBlockResolver;
import dev.slipstream.common.compat.ReleasingManagedBuffer;
import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.conf.ExecutorLayout;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.common.metrics.ExecutorEventBuffer;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.rdma.engine.RdmaSysfs;
import dev.slipstream.shuffle.format.BlockRange;
import dev.slipstream.shuffle.format.FrameFormat;
import dev.slipstream.shuffle.format.KryoSerializerCache;
import dev.slipstream.shuffle.format.MapOutputId;
import dev.slipstream.shuffle.format.ShuffleSerializer;
import dev.slipstream.shuffle.peer.ExecutorDescriptor;
import dev.slipstream.shuffle.peer.HandshakeChannel;
import dev.slipstream.shuffle.peer.HandshakeServer;
import dev.slipstream.shuffle.peer.PeerAccess;
import dev.slipstream.shuffle.peer.PeerTable;
import dev.slipstream.shuffle.peer.ShuffleFileAccess;
import dev.slipstream.shuffle.peer.TransportNegotiator;
import dev.slipstream.shuffle.read.ReaderBudget;
import dev.slipstream.shuffle.read.SlipstreamReader;
import dev.slipstream.shuffle.store.MapOutputStore;
import dev.slipstream.shuffle.store.StoredMapOutput;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.eviction.ArenaEvictor;
import dev.slipstream.shuffle.store.files.ShuffleFiles;
import dev.slipstream.shuffle.store.files.ShuffleIndexCache;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.shm.SharedMemoryArenaAccess;
import dev.slipstream.shuffle.transport.tcp.ArenaBlockServer;
import dev.slipstream.shuffle.write.SlipstreamWriter;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.ThreadUtils;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's part: it owns the arena, the peers and the device, from plugin start to shutdown.
 */
public final class ExecutorShuffleEnv implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ExecutorShuffleEnv.class);
  private static final long UPKEEP_MILLIS = 500;
  private static final long UPKEEP_EXIT_SECONDS = 5;

  /** Spark makes the plugin and the shuffle manager apart, in an order that depends on the mode. */
  private static final AtomicReference<ExecutorShuffleEnv> CURRENT = new AtomicReference<>();

  private final NativeShuffleResources resources;
  private final boolean hasShuffleService;
  private final ExecutorCounters counters;
  private final KryoSerializerCache serializers = new KryoSerializerCache();
  private final ShuffleFiles files;
  private final HandshakeServer handshakeServer;
  private final SlipstreamReader.Origin origin;
  private final SlipstreamWriter.Destination destination;
  private final @Nullable MapOutputStore store;
  private final ArenaCompressionPolicy compression;
  private final AtomicBoolean overflowed = new AtomicBoolean();
  private final @Nullable ArenaBlockServer server;
  private final ScheduledExecutorService upkeep =
      ThreadUtils.newDaemonThreadPoolScheduledExecutor("slipstream-upkeep", 3);

  private ExecutorShuffleEnv(
      PluginContext context,
      Settings settings,
      NativeShuffleResources resources,
      ExecutorCounters counters) {
    this.resources = resources;
    SparkConf conf = context.conf();
    SparkEnv env = SparkEnv.get();
    ShuffleFileAccess host = ShuffleFileAccess.of(conf);
    hasShuffleService = host.hasShuffleService();
    String applicationId = conf.get("spark.app.id", "");
    this.counters = counters;
    FrameFormat format =
        new FrameFormat(conf, env.serializerManager(), env.securityManager().getIOEncryptionKey());
    var indexes = new ShuffleIndexCache(Runtime.getRuntime().maxMemory() / 64);
    TransportConf wire = SparkBlockTransfers.settings(conf);
    files = new ShuffleFiles(new CompatBlockResolver(conf), indexes, format, wire);
    List<String> dirs = List.of(env.blockManager().getLocalDiskDirs());

    // Within the share that Spark grants each task without making any of it spill.
    long heapLimit = Runtime.getRuntime().maxMemory() / 8;
    long taskHeapLimit = heapLimit / ExecutorLayout.executorCores(conf);
    Arena arena = resources.arena();
    store = arena == null ? null : new MapOutputStore(arena);
    server = store == null ? null : new ArenaBlockServer(store);
    boolean isSentOrWritten = hasShuffleService || settings.transport() == TransportType.TCP;
    boolean mayStoreRaw = arena != null && format.canCompressLater() && !isSentOrWritten;
    compression =
        new ArenaCompressionPolicy(mayStoreRaw, resources.rdma() != null, System::nanoTime);
    // Files are no fallback where the user has asked for no arena, or a service must have them.
    boolean expectsFiles =
        hasShuffleService || settings.shuffleMemoryBytes().equals(OptionalLong.of(0));
    Consumer<MapOutputId> report = expectsFiles ? any -> {} : this::reportOverflow;
    BooleanSupplier raw = compression::storesRaw;
    destination =
        new SlipstreamWriter.Destination(
            store, files, raw, hasShuffleService, taskHeapLimit, counters, report);
    ArenaDescriptor offer = resources.describeArena();
    String id = context.executorID();
    Supplier<ExecutorDescriptor> descriptor =
        () -> new ExecutorDescriptor(applicationId, id, dirs, compression.mayHoldRaw(), offer);
    handshakeServer = new HandshakeServer(descriptor, resources.rdma(), this::serveOwn);
    TransportNegotiator negotiator =
        new TransportNegotiator(
            applicationId,
            HandshakeChannel.over(env.blockManager()),
            settings.transport(),
            host,
            resources.rdma(),
            resources.whyNoRdma(),
            counters.events());
    PeerAccess own =
        arena == null
            ? PeerAccess.unreached(dirs, false, false)
            : PeerAccess.reached(SharedMemoryArenaAccess.own(arena), dirs, false);
    PeerTable peers = new PeerTable(negotiator, own, settings.peerTimeout());
    ReaderBudget buffers = new ReaderBudget(taskHeapLimit / 2);
    origin =
        new SlipstreamReader.Origin(
            peers, files, counters, buffers, resources.rdma() != null, heapLimit);
  }

  public static ExecutorShuffleEnv start(
      PluginContext context, Settings settings, MemoryBudget budget, ExecutorCounters counters) {
    // The context's hostname() throws on an executor, which has no RPC address.
    NativeShuffleResources resources =
        NativeShuffleResources.acquire(
            context.conf(), settings, budget, Utils.localHostName(), RdmaSysfs.hasCard());
    ExecutorShuffleEnv shuffle = new ExecutorShuffleEnv(context, settings, resources, counters);
    DriverRpcClient driver = new DriverRpcClient(context);
    shuffle.repeat(shuffle.origin.peers()::sweep);
    if (resources.rdma() != null) {
      shuffle.repeat(resources.rdma()::sweep);
      resources.rdma().publish(shuffle.counters::gauge);
    }
    if (shuffle.store != null) {
      shuffle.startArenaUpkeep(shuffle.store, driver);
    }
    if (!ExecutorLayout.isLocal(context.conf())) {
      shuffle.repeat(
          () -> shuffle.compression.checkHosts(ArenaCompressionPolicy::hasPeerOnAnotherHost));
    }
    resources.rdmaObstacles().forEach(cause -> LOG.debug("Passed over an RDMA provider", cause));
    Optional<String> warning = resources.warning();
    if (warning.isPresent()) {
      counters.events().fellBack(FallbackKinds.SMALL_ARENA, warning.get());
      if (!ExecutorLayout.isLocal(context.conf())) {
        LOG.warn("This executor: {}", warning.get());
      }
    }
    CURRENT.set(shuffle);
    Optional<String> failure = resources.failure().map(Throwable::getMessage);
    Optional<String> warnings =
        Stream.concat(warning.stream(), resources.unusedCard().stream())
            .reduce((one, other) -> one + "; " + other);
    driver.send(new DriverRpcClient.StartReport(context.executorID(), warnings, failure));
    return shuffle;
  }

  private void startArenaUpkeep(MapOutputStore outputs, DriverRpcClient driver) {
    Arena arena = outputs.arena();
    counters.gauge(Counter.ARENA_CAP, () -> arena.layout().size());
    counters.gauge(Counter.ARENA_USED, arena::usedBytes);
    counters.gauge(Counter.ARENA_COMMITTED, arena::committedBytes);
    var evictor = new ArenaEvictor(outputs, files, counters, driver::idleAmong, System::nanoTime);
    repeat(
        () -> {
          evictor.shrink(Arena::memoryShortage);
          evictor.makeRoom();
        });
    Object rdma = resources.rdma();
    rdma = rdma != null ? rdma : "none, because " + resources.whyNoRdma().orElseThrow();
    LOG.info("The arena has a cap of {} MiB; RDMA: {}", arena.layout().size() >> 20, rdma);
  }

  private void repeat(Runnable task) {
    Runnable surviving =
        () -> {
          try {
            task.run();
          } catch (Throwable e) {
            // Anything that escaped would end the schedule in silence.
            LOG.warn("The shuffle's upkeep failed, and will be tried again", e);
          }
        };
    var unused =
        upkeep.scheduleWithFixedDelay(
            surviving, UPKEEP_MILLIS, UPKEEP_MILLIS, TimeUnit.MILLISECONDS);
  }

  /** Null where Spark's own shuffle runs, after shutdown, and on a driver that is no executor. */
  static @Nullable ExecutorShuffleEnv current() {
    return CURRENT.get();
  }

  <K, V, C> ShuffleWriter<K, V> writer(
      BaseShuffleHandle<K, V, C> handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    requireNamedTransport();
    compression.noteWriter();
    return new SlipstreamWriter<>(
        destination, handle, serializers.forTask(handle.dependency()), mapId, context, metrics);
  }

  private void reportOverflow(MapOutputId id) {
    ExecutorEventBuffer events = counters.events();
    String why = store == null ? "its executor had no arena" : "the arena had no room for it";
    events.fellBack(FallbackKinds.WRITTEN_TO_FILES, why);
    if (store != null) {
      store.arena().commitFailure().ifPresent(it -> events.fellBack(FallbackKinds.SMALL_ARENA, it));
      if (!overflowed.getAndSet(true)) {
        String advice = "to keep more in memory, raise " + Settings.SHUFFLE_MEMORY;
        LOG.info("The arena has no room for {}, which goes to Spark's files; {}", id, advice);
      }
    }
  }

  <K, C> ShuffleReader<K, C> reader(
      ShuffleDependency<K, Object, C> dependency,
      SlipstreamReader.BlockRanges ranges,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    requireNamedTransport();
    if (!hasShuffleService) {
      // Not at start: in local mode the block manager is initialized after the plugin.
      SparkBlockTransfers.askOwnersOnThisHost(SparkEnv.get().blockManager());
    }
    ShuffleSerializer serializer = serializers.forTask(dependency);
    return new SlipstreamReader<>(origin, dependency, serializer, ranges, context, metrics);
  }

  private void requireNamedTransport() {
    if (resources.failure().isPresent()) {
      Throwable failure = resources.failure().get();
      throw new IllegalStateException(failure.getMessage(), failure);
    }
  }

  /** Answers a fetch, or returns null if the block is none that we know of. */
  @Nullable ManagedBuffer serve(BlockId block) {
    counters.add(Counter.REQUESTS_SERVED, 1);
    try {
      ManagedBuffer answer = handshakeServer.answer(block);
      BlockRange blocks = BlockRange.of(block);
      if (answer == null && blocks != null) {
        answer = serveOwn(blocks);
        // This executor's own tasks fetch on their threads, and use no wire.
        if (answer instanceof ReleasingManagedBuffer && TaskContext.get() == null) {
          compression.noteFetch();
        }
      }
      return answer;
    } catch (IOException e) {
      // As it is: for a missing file, Spark turns to its fallback storage.
      Platform.throwException(e);
      throw new AssertionError("unreachable", e);
    }
  }

  private ManagedBuffer serveOwn(BlockRange blocks) throws IOException {
    ManagedBuffer fromArena = server == null ? null : server.serve(blocks);
    return fromArena != null ? fromArena : files.locate(blocks, List.of());
  }

  @Nullable StreamCallbackWithID receive(BlockId block) {
    return handshakeServer.receive(block);
  }

  List<MapOutputId> outputsInMemory() {
    return store == null ? List.of() : store.outputs();
  }

  /** Gives an output files for Spark to move. It stays in the arena, for readers under way. */
  void prepareMigration(MapOutputId id) {
    try (StoredMapOutput output = store == null ? null : store.acquire(id)) {
      if (output != null) {
        counters.add(Counter.EVICTED, output.writeFiles(files));
      }
    } catch (IOException e) {
      LOG.warn("Cannot migrate {}, so its map will run again: {}", id, e.toString());
    }
  }

  void remove(int shuffleId) {
    if (store != null) {
      store.removeShuffle(shuffleId);
    }
    origin.peers().forget(shuffleId);
    serializers.forget(shuffleId);
    files.indexes().forget(shuffleId);
  }

  @Override
  public void close() {
    CURRENT.compareAndSet(this, null);
    stopUpkeep();
    origin.peers().close();
    // The device lets go of the arena's pages before they are unmapped.
    if (resources.rdma() != null) {
      resources.rdma().close();
    }
    if (store != null) {
      store.close();
    }
    SlipstreamWriter.releaseIdleMemory();
    LOG.info("Shuffle totals: {}", counters);
  }

  /** An eviction that went on would leave files in folders that Spark is about to delete. */
  private void stopUpkeep() {
    upkeep.shutdownNow();
    try {
      var unused = upkeep.awaitTermination(UPKEEP_EXIT_SECONDS, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
