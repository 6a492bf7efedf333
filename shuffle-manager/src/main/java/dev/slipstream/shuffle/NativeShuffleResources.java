package dev.slipstream.shuffle;

import dev.slipstream.common.compat.SparkBlockTransfers;
import dev.slipstream.common.conf.ExecutorLayout;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.RdmaProvider;
import dev.slipstream.rdma.engine.RdmaSysfs;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.verbs.VerbsProvider;
import dev.slipstream.shuffle.store.arena.Arena;
import dev.slipstream.shuffle.store.arena.ArenaLayout;
import dev.slipstream.shuffle.transport.arena.ArenaDescriptor;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/**
 * The native things that an executor could get at its start, and the reasons for those it could
 * not.
 *
 * @param rdmaObstacles why each better provider than that of {@code rdma}, or every one, was passed
 *     over
 * @param unusedCard why RDMA is not used, where it was tried on a host that has a card
 * @param warning why there is no arena, or a smaller one than asked for
 * @param failure why the transport that the user named cannot work
 */
record NativeShuffleResources(
    @Nullable Arena arena,
    @Nullable RdmaService rdma,
    List<Throwable> rdmaObstacles,
    Optional<String> unusedCard,
    Optional<String> warning,
    Optional<Throwable> failure) {
  private static final String NO_ARENA = "map output goes to Spark's own shuffle files, because ";

  static NativeShuffleResources acquire(
      SparkConf conf, Settings settings, MemoryBudget budget, String hostname, boolean hasCard) {
    TransportType transport = settings.transport();
    List<Throwable> passedOver = new ArrayList<>();
    whyNotTried(conf, transport).map(IOException::new).ifPresent(passedOver::add);
    boolean tried = passedOver.isEmpty();
    RdmaService rdma =
        tried ? openRdma(conf, settings, budget, hostname, hasCard, passedOver) : null;
    Optional<String> unusedCard =
        describe(passedOver)
            .filter(why -> tried && rdma == null && hasCard)
            .map("other hosts are read by TCP, though this one has an RDMA card: "::concat);
    ArenaCap cap = ArenaCap.of(conf, budget, Runtime.getRuntime().maxMemory());
    Arena arena = null;
    Optional<Throwable> obstacle = Optional.empty();
    if (cap.isUsable()) {
      try {
        Arena.Registrar registrar = rdma != null ? rdma : Arena.Registrar.NONE;
        arena = new Arena(new ArenaLayout(cap.bytes()), budget, registrar);
      } catch (IOException e) {
        obstacle = Optional.of(e);
      }
    }
    String prefix = arena == null ? NO_ARENA : "";
    Optional<String> shortfall =
        obstacle.map(Throwable::getMessage).or(() -> Optional.ofNullable(cap.warning()));
    Optional<String> warning = shortfall.map(prefix::concat);
    if (transport == TransportType.VERBS || transport == TransportType.FABRIC) {
      obstacle =
          obstacle.or(
              () -> rdma == null ? Optional.of(passedOver.get(0)) : rdma.registrationFailure());
    }
    Optional<Throwable> failure = Optional.empty();
    if (obstacle.isPresent() && transport.isDemand()) {
      String why = String.valueOf(obstacle.get().getMessage());
      String message = DriverShuffleCoordinator.cannotWork(transport, why);
      failure = Optional.of(new IOException(message, obstacle.get()));
    }
    return new NativeShuffleResources(
        arena, rdma, List.copyOf(passedOver), unusedCard, warning, failure);
  }

  /** How peers reach the arena, if there is one. */
  @Nullable ArenaDescriptor describeArena() {
    return arena == null
        ? null
        : ArenaDescriptor.of(arena, rdma == null ? null : rdma.locate(arena));
  }

  /** Why there is no RDMA or, if there is, why it is not verbs. */
  Optional<String> whyNoRdma() {
    return describe(rdmaObstacles);
  }

  private static Optional<String> describe(List<Throwable> obstacles) {
    return obstacles.stream()
        .map(Throwable::getMessage)
        .reduce((verbs, fabric) -> verbs + "; nor fabric: " + fabric);
  }

  private static Optional<String> whyNotTried(SparkConf conf, TransportType transport) {
    if (!transport.allows(TransportType.VERBS) && !transport.allows(TransportType.FABRIC)) {
      return Optional.of("the transport is " + transport);
    }
    if (transport == TransportType.AUTO && ExecutorLayout.isLocal(conf)) {
      return Optional.of("there are no other executors");
    }
    if (transport == TransportType.AUTO && OffHeapHeadroom.wantsNoArena(conf)) {
      return Optional.of("it needs an arena, and " + Settings.SHUFFLE_MEMORY + " names none");
    }
    return DeploymentModes.rdmaForbidden(conf);
  }

  /** Adds a reason for each provider that it passes over. */
  private static @Nullable RdmaService openRdma(
      SparkConf conf,
      Settings settings,
      MemoryBudget budget,
      String hostname,
      boolean hasCard,
      List<Throwable> reasons) {
    TransportType transport = settings.transport();
    String secret =
        conf.getBoolean("spark.authenticate", false)
            ? SparkEnv.get().securityManager().getSecretKey()
            : null;
    boolean encrypted = conf.getBoolean("spark.io.encryption.enabled", false);
    RdmaDeviceSelector devices =
        new RdmaDeviceSelector(settings, hostname, secret, encrypted, RdmaSysfs::isNear);
    long inFlight = SparkBlockTransfers.maxBytesInFlight(conf);
    int cores = ExecutorLayout.executorCores(conf);
    for (TransportType candidate : List.of(TransportType.VERBS, TransportType.FABRIC)) {
      try {
        if (candidate == TransportType.FABRIC
            && transport == TransportType.AUTO
            && !settings.rdma().allowSoftwareDevices()
            && !hasCard) {
          // Loading libfabric starts all its providers, and changes this process's environment.
          reasons.add(new IOException("this host has no RDMA card"));
        } else if (transport.allows(candidate)) {
          SharedMemory.requireSupport();
          RdmaProvider provider =
              candidate == TransportType.VERBS ? new VerbsProvider() : new FabricProvider();
          return new RdmaService(
              devices.open(provider), cores, inFlight, settings, budget, System::nanoTime);
        }
      } catch (IOException e) {
        reasons.add(e);
      } catch (RuntimeException | LinkageError e) {
        // Whatever a host's RDMA stack does, the job can run without it.
        reasons.add(new IOException(e));
      }
    }
    return null;
  }
}
