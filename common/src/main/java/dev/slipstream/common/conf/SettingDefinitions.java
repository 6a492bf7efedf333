package dev.slipstream.common.conf;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;

/** Every setting, declared once. The tables of {@code docs/settings.md} are made from this. */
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
          "`false` leaves Spark's own shuffle, and loads no RDMA or native code. The SQL functions stay.");
  static final Setting<TransportType> TRANSPORT =
      SHUFFLE.add(
          Setting.choice(Settings.TRANSPORT, TransportType.AUTO),
          "How peers are read. `fabric` is libfabric.");
  static final Setting<OptionalLong> SHUFFLE_MEMORY =
      SHUFFLE.add(
          Setting.size(Settings.SHUFFLE_MEMORY),
          "see [Memory](#memory)",
          "The cap on each executor's arena. At least 4 MiB, at most 1 TiB. `0` asks for no arena.");
  static final Setting<Duration> PEER_TIMEOUT =
      SHUFFLE.add(
          Setting.time(Settings.PEER_TIMEOUT, Duration.ofSeconds(10)),
          "How long an executor may leave a step of a handshake, an RDMA read or a message unanswered, before a task turns to TCP.");

  static final Setting<Boolean> ALLOW_SOFTWARE_DEVICES =
      RDMA.add(
          Setting.flag(RdmaSettings.ALLOW_SOFTWARE_DEVICES, false),
          "Lets `auto` use Soft-RoCE and libfabric's `tcp`, which have no card behind them. Naming the transport also does.");
  static final Setting<List<String>> DEVICE =
      RDMA.add(
          Setting.names(RdmaSettings.DEVICE),
          "by the executor's address",
          "A verbs device or a libfabric domain, such as `mlx5_0`, or several to [spread executors over](rdma-setup.md#several-cards). Here letter case matters.");
  static final Setting<OptionalInt> PORT =
      RDMA.add(
          Setting.index(RdmaSettings.PORT, 1, 255),
          "by the executor's address",
          "The device's port. Verbs only.");
  static final Setting<OptionalInt> GID_INDEX =
      RDMA.add(
          Setting.index(RdmaSettings.GID_INDEX, 0, 255),
          "by the executor's address",
          "The place in the port's GID table. Verbs only.");
  static final Setting<OptionalInt> TRAFFIC_CLASS =
      RDMA.add(
          Setting.index(RdmaSettings.TRAFFIC_CLASS, 0, 255),
          "the host's `default_roce_tos`",
          "RoCE's type of service: the DSCP times 4, plus 2 for ECN. DSCP 26 is `106`. Verbs only.");
  static final Setting<OptionalInt> SERVICE_LEVEL =
      RDMA.add(
          Setting.index(RdmaSettings.SERVICE_LEVEL, 0, 15),
          "what `rdma_cm` would use, or 0",
          "InfiniBand's service level, or on RoCE the VLAN priority. Verbs only.");
  static final Setting<OptionalInt> PARTITION_KEY =
      RDMA.add(
          Setting.partitionKey(RdmaSettings.PARTITION_KEY),
          "that of the executor's IPoIB address, or the port's first",
          "The InfiniBand partition, with or without the bit for full membership. Verbs only.");
  static final Setting<Optional<String>> FABRIC_PROVIDER =
      RDMA.add(
          Setting.text(RdmaSettings.FABRIC_PROVIDER),
          "the best there is",
          "libfabric's provider, such as `efa`.");
  static final Setting<RdmaSettings.ConnectionChoice> CONNECTION =
      RDMA.add(
          Setting.choice(RdmaSettings.CONNECTION, RdmaSettings.ConnectionChoice.AUTO),
          "`manual`: verbs swaps LID, GID and queue pair number. `managed`: `rdma_cm`, or libfabric's connected endpoints."
              + " `datagram`: libfabric only. `auto` is manual on verbs, and on libfabric managed where the provider can.");
  static final Setting<Integer> MAX_PEERS =
      RDMA.add(
          Setting.count(RdmaSettings.MAX_PEERS, 2048, 65_536),
          "How many executors one reads by RDMA, and how many read it. The rest use TCP.");
  static final Setting<Duration> IDLE_TIMEOUT =
      RDMA.add(
          Setting.time(RdmaSettings.IDLE_TIMEOUT, Duration.ofMinutes(10)),
          "A reader closes a connection after half to all of this time with no read. An owner closes its end after"
              + " twice this time with no word from the reader, which may be dead.");

  static final Setting<GpuMode> GPU_MODE =
      MODELS.add(
          Setting.choice(GpuSettings.MODE, GpuMode.AUTO),
          "`auto` turns to the CPU where it must, `required` fails instead, `off` never loads CUDA.");
  static final Setting<OptionalLong> GPU_MEMORY =
      MODELS.add(
          Setting.positiveSize(GpuSettings.MEMORY),
          "80% of what is free",
          "The most that an executor allocates on each device: weights, arenas, cuBLAS workspaces and an estimate"
              + " for graphs. The context is not counted.");
  static final Setting<GpuPrecision> PRECISION =
      MODELS.add(
          Setting.choice(GpuSettings.PRECISION, GpuPrecision.FP32),
          "`fp16` runs a model's layers and attention on tensor cores, with about three digits and no value above"
              + " 65,504. The CPU always uses `fp32`. A session may change it.");
  static final Setting<Integer> SLOTS =
      MODELS.add(
          Setting.count(GpuSettings.SLOTS, 4, 64),
          "How many batches of one model may be under way on a device.");
  static final Setting<Integer> BATCH_ROWS =
      MODELS.add(
          Setting.count(GpuSettings.BATCH_ROWS, 2048, 1 << 20),
          "Rows in a batch. A batch also ends at 16 MiB. A session may change it.");
  static final Setting<Boolean> NULL_AS_NAN =
      MODELS.add(
          Setting.flag(GpuSettings.NULL_AS_NAN, false),
          "Passes nulls to float inputs as NaN. A session may change it.");

  static final Setting<Boolean> NEAREST_ENABLED =
      MODELS.add(
          Setting.flag(GpuSettings.NEAREST_ENABLED, true),
          "`false` leaves [`NEAREST BY` joins](nearest.md) to Spark's own plan. A session may change it.");

  static final Setting<OptionalLong> MEMORY =
      HOST.add(
          Setting.size(Settings.MEMORY),
          "three quarters of the spare memory",
          "Each executor's [budget](#memory) outside the heap. A larger value is lowered to the default.");
  static final Setting<Optional<String>> NATIVE_DIR =
      HOST.add(
          Setting.text(Settings.NATIVE_DIR),
          "a temporary folder",
          "Where native libraries are unpacked, for hosts whose `/tmp` is `noexec`. It is made if need be, and"
              + " sets `jna.tmpdir` for the whole JVM.");

  private SettingDefinitions() {}

  static List<DocumentedSetting> entries() {
    return List.copyOf(ENTRIES);
  }
}
