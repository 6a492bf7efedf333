package dev.slipstream.shuffle;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.conf.TransportType;
import dev.slipstream.common.memory.OffHeapHeadroom;
import dev.slipstream.shuffle.store.eviction.IdleShuffleTracker;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's part: it decides whether the shuffle runs, and holds nothing per block. */
public final class DriverShuffleCoordinator {
  private static final Logger LOG = LoggerFactory.getLogger(DriverShuffleCoordinator.class);
  private static final String STAYS_IN_CHARGE = "Another shuffle stays in charge";
  private static final Duration FIRST_EXECUTOR_WAIT = Duration.ofSeconds(60);

  private final SparkConf conf;
  private final TransportType transport;
  private final IdleShuffleTracker liveness = new IdleShuffleTracker();
  private final CompletableFuture<Optional<String>> firstFailure = new CompletableFuture<>();
  private final Set<String> logged = ConcurrentHashMap.newKeySet();

  private DriverShuffleCoordinator(SparkConf conf, TransportType transport) {
    this.conf = conf;
    this.transport = transport;
  }

  /**
   * Selects the manager of the executors, and of the driver where Spark has yet to make it.
   *
   * @return why ours is not to run, if it is not
   * @throws IllegalArgumentException if the user named a transport that cannot work
   */
  public static Optional<String> selectManager(SparkConf conf, Settings settings) {
    Optional<String> reason =
        whyNot(conf, settings, () -> JarInstallationCheck.fault(conf, SparkVersionCheck.current()));
    if (reason.isEmpty()) {
      conf.set(DeploymentModes.MANAGER, BuildInfo.SHUFFLE_MANAGER);
    } else {
      boolean hasOwn = DeploymentModes.ownShuffle(conf).isPresent();
      LOG.warn("{}: {}", hasOwn ? STAYS_IN_CHARGE : "Spark's own shuffle runs", reason.get());
      if (DeploymentModes.namesOurManager(conf)) {
        // Executors may not have our class. One that the driver has made acts as Spark's does.
        conf.set(DeploymentModes.MANAGER, DeploymentModes.STOCK_MANAGER);
      }
    }
    return reason;
  }

  /** For when {@link #selectManager} has chosen ours. */
  public static DriverShuffleCoordinator start(
      SparkContext spark, SparkConf conf, Settings settings) {
    DriverShuffleCoordinator shuffle = new DriverShuffleCoordinator(conf, settings.transport());
    spark.addSparkListener(shuffle.liveness);
    OffHeapHeadroom.requestArena(conf, SparkVersionCheck.current())
        .ifPresent(bytes -> LOG.info("With the arena, the overhead is {} MiB", bytes >> 20));
    return shuffle;
  }

  static Optional<String> whyNot(
      SparkConf conf, Settings settings, Supplier<Optional<String>> installationFault) {
    Optional<String> ownShuffle = DeploymentModes.ownShuffle(conf);
    if (ownShuffle.isPresent()) {
      return ownShuffle;
    }
    if (!settings.shuffleEnabled()) {
      return Optional.of(Settings.SHUFFLE_ENABLED + " is false");
    }
    Optional<String> unsupported = DeploymentModes.unsupported(conf).or(installationFault);
    TransportType transport = settings.transport();
    Optional<String> obstacle =
        switch (transport) {
          case AUTO, TCP -> Optional.empty();
          case SHM -> unsupported;
          case VERBS, FABRIC -> unsupported.or(() -> DeploymentModes.rdmaForbidden(conf));
        };
    if (obstacle.isPresent()) {
      throw new IllegalArgumentException(cannotWork(transport, obstacle.get()));
    }
    return unsupported;
  }

  static String cannotWork(TransportType transport, String cause) {
    return Settings.TRANSPORT + "=" + transport + " cannot work: " + cause;
  }

  /** For when all plugins have started, since a later one may have chosen its own manager. */
  public void confirm() {
    Optional<String> replaced = DeploymentModes.ownShuffle(conf);
    if (replaced.isPresent()) {
      LOG.warn("{}: {}", STAYS_IN_CHARGE, replaced.get());
    } else {
      LOG.info("Slipstream's shuffle runs, with transport {}", transport);
      awaitNamedTransport();
    }
  }

  /**
   * Fails the application's start if a transport that the user named does not work on the first
   * executor. If none comes in time, its tasks will fail with the same cause.
   */
  private void awaitNamedTransport() {
    boolean executorsMayNotCome = conf.getBoolean("spark.dynamicAllocation.enabled", false);
    if (!transport.isDemand() || executorsMayNotCome) {
      return;
    }
    Optional<String> failure =
        firstFailure
            .completeOnTimeout(Optional.empty(), FIRST_EXECUTOR_WAIT.toSeconds(), TimeUnit.SECONDS)
            .join();
    if (failure.isPresent()) {
      throw new IllegalStateException(failure.get());
    }
  }

  /** Answers a message of {@link DriverRpcClient}. */
  public @Nullable Object receive(Object message) {
    if (message instanceof int[] shuffleIds) {
      return liveness.idleAmong(shuffleIds);
    }
    DriverRpcClient.StartReport report = DriverRpcClient.StartReport.of((String[]) message);
    firstFailure.complete(report.failure());
    // A thousand executors that are set up alike have the same thing to say.
    Optional<String> why = report.failure().or(report::warning).filter(logged::add);
    why.ifPresent(text -> LOG.warn("Executor {}, and any like it: {}", report.executorId(), text));
    return null;
  }
}
