package dev.slipstream.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.gpu.cuda.CudaDevice;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaException;
import dev.slipstream.rdma.RdmaProvider;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The checks, on hosts that are made of files. */
class DoctorCommandTest {
  private static final String PORT = "sys/class/infiniband/mlx5_0/ports/1/";

  @TempDir Path root;

  private ProcAndSysFiles host(String... pathsAndTexts) throws IOException {
    for (int index = 0; index < pathsAndTexts.length; index += 2) {
      Path file = root.resolve(pathsAndTexts[index]);
      Files.createDirectories(file.getParent());
      Files.writeString(file, pathsAndTexts[index + 1] + "\n");
    }
    return new ProcAndSysFiles(root);
  }

  private static void assertProblem(DoctorFinding finding, String fix) {
    assertThat(finding.status()).isEqualTo(DoctorFinding.Severity.PROBLEM);
    assertThat(finding.fix()).contains(fix);
  }

  @Test
  void aCardIsFollowedFromNoLinkToWorking() throws IOException {
    assertThat(new RdmaChecks(host()).devices().status()).isEqualTo(DoctorFinding.Severity.ABSENT);
    host(PORT + "link_layer", "Ethernet", PORT + "rate", "100 Gb/sec (4X EDR)");
    assertProblem(new RdmaChecks(host(PORT + "state", "1: DOWN")).devices(), "Bring the link up");
    assertProblem(new RdmaChecks(host(PORT + "state", "4: ACTIVE")).devices(), "ib_uverbs");
    host(PORT + "gids/2", "0000:0000:0000:0000:0000:0000:0000:0000");
    host(PORT + "gids/3", "0000:0000:0000:0000:0000:ffff:0a00:0001");
    host(PORT + "gid_attrs/types/3", "RoCE v2", PORT + "gid_attrs/ndevs/3", "eth2");
    DoctorFinding working = new RdmaChecks(host("dev/infiniband/uverbs0", "")).devices();
    assertThat(working.isOk()).isTrue();
    assertThat(working.details())
        .containsExactly(
            "mlx5_0 port 1: ACTIVE, Ethernet, 100 Gb/sec (4X EDR)",
            "  GID 3: 0000:0000:0000:0000:0000:ffff:0a00:0001 RoCE v2 eth2");
  }

  private static DeviceAttributes port(String device, String description) {
    var place =
        new DeviceAttributes.PortPlace(
            device, OptionalInt.of(1), OptionalInt.empty(), Optional.empty(), false);
    return new DeviceAttributes(
        "verbs", device, description, place, null, false, false, null, null, Set.of());
  }

  @Test
  void eachVerbsPortIsOpenedOnceToShowItsMarksOrWhyItFails() {
    RdmaProvider twoCards =
        new RdmaProvider() {
          @Override
          public String name() {
            return "verbs";
          }

          @Override
          public List<DeviceAttributes> list(DeviceOptions options) {
            return List.of(port("a", "GID 3"), port("a", "GID 0"), port("b", "GID 3"));
          }

          @Override
          public RdmaDevice open(DeviceOptions options) throws RdmaException {
            if (options.device().equals(Optional.of("b"))) {
              throw new RdmaException("cannot open b");
            }
            return (RdmaDevice)
                Proxy.newProxyInstance(
                    getClass().getClassLoader(),
                    new Class<?>[] {RdmaDevice.class},
                    (proxy, method, arguments) -> port("a", "a (traffic class 106)"));
          }
        };

    assertThat(RdmaChecks.provider(twoCards, true).details())
        .containsExactly("a (traffic class 106)", "cannot open b");
  }

  @Test
  void aLowMemlockMattersOnlyWithADeviceAndWithoutTheCapability() throws IOException {
    ProcAndSysFiles host =
        host("proc/self/limits", "Max locked memory         65536   65536   bytes");
    assertThat(MemoryChecks.memlock(host, false).isOk()).isTrue();
    assertProblem(MemoryChecks.memlock(host, true), "LimitMEMLOCK");
    host("proc/self/status", "CapEff:\t0000000000004000", "proc/self/uid_map", "0 1000 1");
    assertProblem(MemoryChecks.memlock(host, true), "IPC_LOCK");
    host("proc/self/uid_map", "0 0 4294967295");
    assertThat(MemoryChecks.memlock(host, true).summary())
        .isEqualTo("64 KiB, which CAP_IPC_LOCK lifts");
  }

  @Test
  void aTightCgroupIsNamed() throws IOException {
    DoctorFinding finding =
        MemoryChecks.cgroup(
            host("proc/self/cgroup", "0::/", "sys/fs/cgroup/memory.max", "536870912"));
    assertThat(finding.summary()).startsWith("the cgroup's limit is 512 MiB");
    assertProblem(finding, "memoryOverhead");
  }

  @Test
  void anOldCardIsAProblem() {
    DoctorFinding finding =
        GpuChecks.gpus(
            List.of(new CudaDevice(0, "V100", "GPU-1", 70, 16L << 30)), 13000, Optional.empty());
    assertProblem(finding, "T4");
    assertThat(finding.details()).containsExactly("0: V100, compute capability 7.0, 16 GiB, GPU-1");
  }

  @Test
  void theDriverIsJudgedByTheJarsKernels() {
    List<CudaDevice> cards = List.of(new CudaDevice(0, "A100", "GPU-1", 80, 40L << 30));
    Function<String, Optional<byte[]>> ptx =
        version ->
            Optional.of(("// made by nvcc\n.version " + version).getBytes(StandardCharsets.UTF_8));
    assertThat(GpuChecks.gpus(cards, 12040, ptx.apply("8.4")).summary()).isEqualTo("1 usable");
    assertThat(GpuChecks.gpus(cards, 12080, ptx.apply("9.0")).summary())
        .contains("need a driver for CUDA 13.0", "is for 12.8");
    assertProblem(GpuChecks.gpus(cards, 13000, Optional.empty()), "nvcc");
  }

  @Test
  void theWorstFindingIsTheExitCodeAndTheJsonHoldsAnyText() throws IOException {
    String text = "a \"quote\", a \\, a\nbreak, 100%s and 東京😀";
    DoctorReport diagnosis =
        new DoctorReport(
            List.of(
                DoctorFinding.of("x", DoctorFinding.Severity.PROBLEM, text, "").with(List.of(text)),
                DoctorFinding.ok("y", "")),
            Map.of("key", text));
    var json = new ObjectMapper().readTree(diagnosis.toJson());
    assertThat(json.get("exitCode").asInt()).isEqualTo(1);
    assertThat(Stream.of("/checks/0/summary", "/checks/0/details/0", "/settings/key"))
        .allMatch(path -> json.at(path).asText().equals(text));
  }
}
