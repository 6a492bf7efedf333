package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.rdma.Guest;
import dev.slipstream.shuffle.transport.rdma.RdmaService;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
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
        NativeShuffleResources.acquire(conf, Settings.from(conf), budget, "127.0.0.1", true);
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
    assertThat(auto.unusedCard().orElseThrow()).contains("has an RDMA card", reason);
    assertThat(auto.failure()).isEmpty();
    assertThat(acquire("verbs", budget.get()).failure().orElseThrow())
        .hasMessageContainingAll("verbs cannot work", reason);
  }

  @Test
  void aLowMemlockLimitIsNamed() throws IOException {
    NativeShuffleResources working = acquire("auto", MemoryBudget.unlimited());
    assertThat(working.rdma()).isNotNull();
    assertThat(working.unusedCard()).isEmpty();
    assertThat(acquire("tcp", MemoryBudget.unlimited()).unusedCard()).isEmpty();
    limitLockedMemory("65536");
    assertPassedOver(MemoryBudget::unlimited, "the memlock limit is 64 KiB");
  }

  @Test
  void theArenaGetsHugePagesWhereTheHostGivesThemOnRequest() throws Exception {
    String policy = " > /sys/kernel/mm/transparent_hugepage/shmem_enabled";
    Guest.shell("echo advise" + policy);
    try {
      String mapping =
          Long.toHexString(acquire("verbs", MemoryBudget.unlimited()).arena().memory().address());

      assertThat(
              Files.readString(Path.of("/proc/self/smaps"))
                  .replaceFirst("(?s).*\n" + mapping + "-.*?ShmemPmdMapped: *(\\d+).*", "$1"))
          .isEqualTo("4096");
    } finally {
      Guest.shell("echo never" + policy);
    }
  }

  @Test
  void executorsSpreadOverTwoCardsOfOneSubnet() throws Exception {
    Guest.shell(
        "ip link add d1 mtu 9000 type dummy; ip addr add 192.0.2.2/24 dev d1; ip link set d1 up;"
            + " rdma link add rxe1 type rxe netdev d1");
    try {
      List<String> chosen = new ArrayList<>();
      for (int executor = 0; executor < 2; executor++) {
        try (RdmaService rdma = acquire("verbs", MemoryBudget.unlimited()).rdma()) {
          chosen.add(rdma.toString().replaceFirst("verbs on (\\S+).*", "$1"));
        }
      }

      assertThat(chosen).containsExactlyInAnyOrder("rxe0", "rxe1");
    } finally {
      // Deleting it would wait for this process, in which librdmacm keeps it open.
      Guest.shell("ip addr flush dev d1; ip link set d1 down");
    }
  }

  @Test
  void aBudgetWithNoRoomForTheBuffersIsNamed() {
    assertPassedOver(() -> new MemoryBudget(6 << 20, true, bytes -> ""), "the budget of 6 MiB");
  }
}
