package dev.slipstream.common.conf;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;

/**
 * Every setting, declared once. The tables of {@code docs/reference/settings.md} are made from
 * this.
 */
final class SettingDefinitions {
  /**
   * A setting as the manual has it.
   *
   * @param whenUnset what stands in for a default, where the setting has none
   */
  record DocumentedSetting(String section, Setting<?> setting, String whenUnset, String meaning) {}

  private record Topic(String title) {
    <T> Setting<T> add(Setting<T> setting, String meaning) {
      return add(setting, "", meaning);
    }

    <T> Setting<T> add(Setting<T> setting, String whenUnset, String meaning) {
      ENTRIES.add(new DocumentedSetting(title, setting, whenUnset, meaning));
      return setting;
    }
  }

  private static final List<DocumentedSetting> ENTRIES = new ArrayList<>();
  private static final Topic SHUFFLE = new Topic("Shuffle");
  private static final Topic RDMA = new Topic("RDMA");
  private static final Topic MODELS = new Topic("Models and kernels");
  private static final Topic HOST = new Topic("Host");

  static final Setting<Boolean> SHUFFLE_ENABLED =
      SHUFFLE.add(
          Setting.flag(Settings.SHUFFLE_ENABLED, true),
          "With `false`, Spark's own shuffle runs. The SQL functions still work.");
  static final Setting<TransportType> TRANSPORT =
      SHUFFLE.add(
          Setting.choice(Settings.TRANSPORT, TransportType.AUTO),
          "How map output is read from other executors. `fabric` means libfabric.");
  static final Setting<OptionalLong> SHUFFLE_MEMORY =
      SHUFFLE.add(
          Setting.size(Settings.SHUFFLE_MEMORY),
          "see [Memory](#memory)",
          "The largest size of each executor's arena, from 4 MiB to 1 TiB. With `0` there is none.");
  static final Setting<Duration> PEER_TIMEOUT =
      SHUFFLE.add(
          Setting.time(Settings.PEER_TIMEOUT, Duration.ofSeconds(10)),
          "How long a task waits for a handshake or an RDMA read before it falls back to TCP.");

  static final Setting<Boolean> ALLOW_SOFTWARE_DEVICES =
      RDMA.add(
          Setting.flag(RdmaSettings.ALLOW_SOFTWARE_DEVICES, false),
          "Whether `auto` may use Soft-RoCE and libfabric's `tcp` provider. A named transport always may.");
  static final Setting<List<String>> DEVICE =
      RDMA.add(
          Setting.names(RdmaSettings.DEVICE),
          "by the executor's address",
          "A verbs device or a libfabric domain, such as `mlx5_0`, or several to [spread executors over](../guide/rdma.md#several-adapters). Its letter case matters.");
  static final Setting<OptionalInt> PORT =
      RDMA.add(
          Setting.index(RdmaSettings.PORT, 1, 255),
          "by the executor's address",
          "The port of a verbs device.");
  static final Setting<OptionalInt> GID_INDEX =
      RDMA.add(
          Setting.index(RdmaSettings.GID_INDEX, 0, 255),
          "by the executor's address",
          "The index in a verbs port's GID table.");
  static final Setting<OptionalInt> TRAFFIC_CLASS =
      RDMA.add(
          Setting.index(RdmaSettings.TRAFFIC_CLASS, 0, 255),
          "the host's `default_roce_tos`",
          "RoCE's type of service for verbs, which is the DSCP times 4, plus 2 for ECN. DSCP 26 is `106`.");
  static final Setting<OptionalInt> SERVICE_LEVEL =
      RDMA.add(
          Setting.index(RdmaSettings.SERVICE_LEVEL, 0, 15),
          "what `rdma_cm` would use, or 0",
          "InfiniBand's service level for verbs, or the VLAN priority on RoCE.");
  static final Setting<OptionalInt> PARTITION_KEY =
      RDMA.add(
          Setting.partitionKey(RdmaSettings.PARTITION_KEY),
          "that of the executor's IPoIB address, or the port's first",
          "InfiniBand's partition for verbs, with or without the bit for full membership.");
  static final Setting<Optional<String>> FABRIC_PROVIDER =
      RDMA.add(
          Setting.text(RdmaSettings.FABRIC_PROVIDER),
          "the best there is",
          "libfabric's provider, such as `efa`.");
  static final Setting<RdmaSettings.ConnectionChoice> CONNECTION =
      RDMA.add(
          Setting.choice(RdmaSettings.CONNECTION, RdmaSettings.ConnectionChoice.AUTO),
          "`manual` exchanges queue pair addresses, and `managed` uses `rdma_cm` or libfabric's connections. `auto` is manual on verbs. On libfabric it is managed if possible, and else `datagram`.");
  static final Setting<Integer> MAX_PEERS =
      RDMA.add(
          Setting.count(RdmaSettings.MAX_PEERS, 2048, 65_536),
          "The most RDMA connections of an executor in each direction. Further peers use TCP.");
  static final Setting<Duration> IDLE_TIMEOUT =
      RDMA.add(
          Setting.time(RdmaSettings.IDLE_TIMEOUT, Duration.ofMinutes(10)),
          "A reader closes an idle connection within this time. The other end closes it after twice this time.");

  static final Setting<GpuMode> GPU_MODE =
      MODELS.add(
          Setting.choice(GpuSettings.MODE, GpuMode.AUTO),
          "`auto` falls back to the CPU, `required` fails instead, and `off` never loads CUDA.");
  static final Setting<OptionalLong> GPU_MEMORY =
      MODELS.add(
          Setting.positiveSize(GpuSettings.MEMORY),
          "80% of what is free",
          "The most memory that an executor allocates on each GPU, apart from the CUDA context.");
  static final Setting<GpuPrecision> PRECISION =
      MODELS.add(
          Setting.choice(GpuSettings.PRECISION, GpuPrecision.FP32),
          "[`fp16`](gpu.md#fp16) uses tensor cores, and the CPU ignores it. A session may change it, and a view keeps it.");
  static final Setting<Integer> SLOTS =
      MODELS.add(
          Setting.count(GpuSettings.SLOTS, 4, 64),
          "How many batches of one model may be under way on a GPU.");
  static final Setting<Integer> BATCH_ROWS =
      MODELS.add(
          Setting.count(GpuSettings.BATCH_ROWS, 2048, 1 << 20),
          "The most rows in a batch, which also ends at 16 MiB. A session may change it.");
  static final Setting<Boolean> NULL_AS_NAN =
      MODELS.add(
          Setting.flag(GpuSettings.NULL_AS_NAN, false),
          "Whether nulls reach float inputs as NaN. A session may change it, and a view keeps it.");

  static final Setting<Boolean> NEAREST_ENABLED =
      MODELS.add(
          Setting.flag(GpuSettings.NEAREST_ENABLED, true),
          "With `false`, Spark's own plan runs `NEAREST BY` joins. A session may change it.");

  static final Setting<OptionalLong> MEMORY =
      HOST.add(
          Setting.size(Settings.MEMORY),
          "three quarters of the spare memory",
          "Each executor's [budget](#memory) outside the heap. A larger value is lowered to the default.");
  static final Setting<Optional<String>> NATIVE_DIR =
      HOST.add(
          Setting.text(Settings.NATIVE_DIR),
          "a temporary folder",
          "Where native libraries are unpacked if `/tmp` is `noexec`. It sets `jna.tmpdir` for the whole JVM.");

  private SettingDefinitions() {}

  static List<DocumentedSetting> entries() {
    return List.copyOf(ENTRIES);
  }
}
