package dev.slipstream.shuffle;

import dev.slipstream.common.MemoryBudget;
import dev.slipstream.common.Settings;
import dev.slipstream.common.Transport;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.rdma.Provider;
import dev.slipstream.rdma.engine.Sysfs;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.verbs.VerbsProvider;
import dev.slipstream.shuffle.store.Arena;
import dev.slipstream.shuffle.store.ArenaLayout;
import dev.slipstream.shuffle.transport.RdmaService;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/**
 * The native things that an executor could get at its start, and the reasons for those it could
 * not.
 *
 * @param whyNoRdma or, if there is RDMA, why it is not verbs; else empty
 * @param warning why there is no arena, or a smaller one than asked for; else empty
 * @param failure why the transport that the user named cannot work; else empty
 */
record ExecutorResources(
    @Nullable Arena arena,
    @Nullable RdmaService rdma,
    String whyNoRdma,
    String warning,
    String failure) {
  private static final String NO_ARENA = "map output goes to Spark's own shuffle files, because ";

  static ExecutorResources acquire(
      SparkConf conf, Settings settings, MemoryBudget budget, String hostname) {
    Transport transport = settings.transport();
    List<String> passedOver = new ArrayList<>();
    RdmaService rdma = openRdma(conf, settings, budget, hostname, passedOver);
    String whyNoRdma = String.join("; nor fabric: ", passedOver);

    ArenaCap cap = ArenaCap.of(conf, budget, Runtime.getRuntime().maxMemory());
    Arena arena = null;
    String warning = Objects.requireNonNullElse(cap.warning(), "");
    String obstacle = "";
    if (cap.isUsable()) {
      try {
        arena =
            new Arena(
                new ArenaLayout(cap.bytes()), budget, rdma != null ? rdma : Arena.Registrar.NONE);
      } catch (IOException e) {
        warning = String.valueOf(e.getMessage());
        obstacle = warning;
      }
    }
    if ((transport == Transport.VERBS || transport == Transport.FABRIC) && obstacle.isEmpty()) {
      obstacle =
          rdma == null ? whyNoRdma : Objects.requireNonNullElse(rdma.registrationFailure(), "");
    }
    return new ExecutorResources(
        arena,
        rdma,
        whyNoRdma,
        arena == null ? NO_ARENA + warning : warning,
        transport.isDemand() && !obstacle.isEmpty()
            ? DriverShuffle.cannotWork(transport, obstacle)
            : "");
  }

  /** Adds a reason for each provider that it passes over. */
  private static @Nullable RdmaService openRdma(
      SparkConf conf,
      Settings settings,
      MemoryBudget budget,
      String hostname,
      List<String> reasons) {
    Transport transport = settings.transport();
    if (!transport.allows(Transport.VERBS) && !transport.allows(Transport.FABRIC)) {
      reasons.add("the transport is " + transport);
    } else if (transport == Transport.AUTO && Setups.isLocal(conf)) {
      reasons.add("there are no other executors");
    } else if (transport == Transport.AUTO && ArenaCap.isWithheld(conf)) {
      reasons.add(ArenaCap.WITHHELD);
    } else {
      Setups.rdmaForbidden(conf).ifPresent(reasons::add);
    }
    if (!reasons.isEmpty()) {
      return null;
    }
    String secret =
        Setups.isOn(conf, "spark.authenticate")
            ? SparkEnv.get().securityManager().getSecretKey()
            : null;
    RdmaDevices devices = new RdmaDevices(settings, hostname, secret);
    int cores = Setups.executorCores(conf);
    for (Transport candidate : List.of(Transport.VERBS, Transport.FABRIC)) {
      try {
        if (candidate == Transport.FABRIC
            && transport == Transport.AUTO
            && !settings.rdma().allowSoftwareDevices()
            && !Sysfs.hasCard()) {
          // Loading libfabric starts all its providers, and changes this process's environment.
          reasons.add("this host has no RDMA card");
        } else if (transport.allows(candidate)) {
          SharedMemory.requireSupport();
          Provider provider =
              candidate == Transport.VERBS ? new VerbsProvider() : new FabricProvider();
          return new RdmaService(devices.open(provider), cores, settings, budget, System::nanoTime);
        }
      } catch (IOException e) {
        reasons.add(String.valueOf(e.getMessage()));
      } catch (RuntimeException | LinkageError e) {
        // Whatever a host's RDMA stack does, the job can run without it.
        reasons.add(e.toString());
      }
    }
    return null;
  }
}
