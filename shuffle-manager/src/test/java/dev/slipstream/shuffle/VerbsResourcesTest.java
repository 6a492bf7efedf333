package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What an executor gets at its start on a real verbs stack, without {@code CAP_IPC_LOCK}. */
@Tag("verbs")
class VerbsResourcesTest {
  private final List<NativeShuffleResources> acquired = new ArrayList<>();

  private NativeShuffleResources acquire(String transport, MemoryBudget budget) {
    SparkConf conf =
        new SparkConf(false)
            .setMaster("spark://master:1")
            .set("spark.executor.cores", "4")
            .set(Settings.TRANSPORT, transport)
            .set(Settings.SHUFFLE_MEMORY, "4m")
            .set(RdmaSettings.FABRIC_PROVIDER, "verbs")
            .set(RdmaSettings.ALLOW_SOFTWARE_DEVICES, "true");
    NativeShuffleResources resources =
        NativeShuffleResources.acquire(conf, Settings.from(conf), budget, "127.0.0.1");
    acquired.add(resources);
    return resources;
  }

  private static void limitLockedMemory(String bytes) throws IOException {
    String self = Long.toString(ProcessHandle.current().pid());
    Process prlimit = new ProcessBuilder("prlimit", "-p", self, "--memlock=" + bytes + ":").start();
    assertThat(prlimit.onExit().join().exitValue()).isZero();
  }

  @AfterEach
  void release() throws IOException {
    limitLockedMemory("unlimited");
    for (NativeShuffleResources resources : acquired) {
      if (resources.rdma() != null) {
        resources.rdma().close();
      }
      resources.arena().close();
    }
  }

  private void assertPassedOver(Supplier<MemoryBudget> budget, String reason) {
    NativeShuffleResources auto = acquire("auto", budget.get());
    assertThat(auto.rdma()).isNull();
    assertThat(auto.whyNoRdma().orElseThrow()).contains(reason);
    assertThat(auto.failure()).isEmpty();
    assertThat(acquire("verbs", budget.get()).failure().orElseThrow())
        .hasMessageContainingAll("verbs cannot work", reason);
  }

  @Test
  void aLowMemlockLimitIsNamed() throws IOException {
    assertThat(acquire("auto", MemoryBudget.unlimited()).rdma()).isNotNull();
    limitLockedMemory("65536");
    assertPassedOver(MemoryBudget::unlimited, "the memlock limit is 64 KiB");
  }

  @Test
  void aBudgetWithNoRoomForTheBuffersIsNamed() {
    assertPassedOver(() -> new MemoryBudget(6 << 20, true, bytes -> ""), "the budget of 6 MiB");
  }
}
