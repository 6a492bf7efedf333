package dev.slipstream.cli;

import dev.slipstream.common.conf.RdmaSettings;
import dev.slipstream.rdma.ConnectionMode;
import dev.slipstream.rdma.DeviceAttributes;
import dev.slipstream.rdma.DeviceOptions;
import dev.slipstream.rdma.RdmaDevice;
import dev.slipstream.rdma.RdmaProvider;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The checks of RDMA: what the kernel lists, and then what each provider makes of it. */
final class RdmaChecks {
  private static final String DEVICES = "sys/class/infiniband/";
  private static final DeviceOptions ANY = DeviceOptions.builder().allowSoftware(true).build();

  private final ProcAndSysFiles host;
  private final List<String> devices;

  RdmaChecks(ProcAndSysFiles host) {
    this.host = host;
    devices = host.names(DEVICES);
  }

  boolean hasDevice() {
    return !devices.isEmpty();
  }

  /** EFA has no reliable connections, so only libfabric can use it. */
  boolean hasOnlyEfa() {
    return hasDevice()
        && devices.stream()
            .allMatch(device -> host.text(DEVICES + device + "/device/vendor").equals("0x1d0f"));
  }

  DoctorFinding devices() {
    String check = "RDMA devices";
    if (!hasDevice()) {
      return DoctorFinding.of(
          check,
          DoctorFinding.Severity.ABSENT,
          "none, so other hosts are read by TCP",
          "If the host has a card, load its driver and ib_uverbs. A pod needs the RDMA device plugin.");
    }
    List<String> lines = new ArrayList<>();
    int active = 0;
    for (String device : devices) {
      for (String number : host.names(DEVICES + device + "/ports")) {
        String port = DEVICES + device + "/ports/" + number + "/";
        String state = host.text(port + "state").replaceFirst("^\\d+: ", "");
        active += state.equals("ACTIVE") ? 1 : 0;
        String layer = host.text(port + "link_layer");
        String rate = host.text(port + "rate");
        lines.add("%s port %s: %s, %s, %s".formatted(device, number, state, layer, rate));
        lines.addAll(gids(port));
      }
    }
    String names = String.join(", ", devices);
    if (active == 0) {
      String fix =
          "Bring the link up. An InfiniBand port that stays in INIT has no subnet manager (opensm).";
      return DoctorFinding.problem(check, names + ", with no active port", fix).with(lines);
    }
    if (host.names("dev/infiniband").stream().noneMatch(name -> name.startsWith("uverbs"))) {
      String fix =
          "Run modprobe ib_uverbs. Give a container /dev/infiniband, by the RDMA device plugin.";
      return DoctorFinding.problem(check, names + ", but there is no /dev/infiniband/uverbs*", fix)
          .with(lines);
    }
    return DoctorFinding.ok(check, names).with(lines);
  }

  private List<String> gids(String port) {
    List<String> lines = new ArrayList<>();
    for (String index : host.names(port + "gids")) {
      String gid = host.text(port + "gids/" + index);
      // An unused place is all zeros, or on InfiniBand has the prefix alone.
      if (!gid.isEmpty() && !gid.endsWith("0000:0000:0000:0000")) {
        String type = host.text(port + "gid_attrs/types/" + index);
        String link = host.text(port + "gid_attrs/ndevs/" + index);
        lines.add("  GID %s: %s %s %s".formatted(index, gid, type, link).stripTrailing());
      }
    }
    return lines;
  }

  /**
   * Opens the provider's best port.
   *
   * @param isNeeded whether this is the provider that the host's devices call for
   */
  static DoctorFinding provider(RdmaProvider provider, boolean isNeeded) {
    boolean verbs = provider.name().equals("verbs");
    String check = verbs ? "verbs" : "libfabric";
    String install =
        verbs
            ? "Install rdma-core 35 or later (libibverbs1 and ibverbs-providers, or libibverbs)."
            : "For EFA, install AWS's EFA software, which has libfabric. Other cards need only verbs.";

    try (RdmaDevice device = provider.open(ANY)) {
      List<String> ports = verbs ? openEach(provider) : names(provider);
      DeviceAttributes best = device.attributes();
      if (!best.software()) {
        return DoctorFinding.ok(check, best.description()).with(ports);
      }
      String summary = "only in software, which auto passes over: it is no faster than TCP";
      String toTry = "To try it, set " + RdmaSettings.ALLOW_SOFTWARE_DEVICES + "=true.";
      return isNeeded && !verbs
          ? DoctorFinding.problem(check, summary, install).with(ports)
          : DoctorFinding.of(check, DoctorFinding.Severity.ABSENT, summary, toTry).with(ports);
    } catch (IOException | RuntimeException | LinkageError e) {
      String why = String.valueOf(e.getMessage());
      if (!isNeeded) {
        return DoctorFinding.of(check, DoctorFinding.Severity.ABSENT, why, "");
      }
      String rebuild = "Use a release's jar, or build one where the headers are.";
      return DoctorFinding.problem(check, why, why.contains("built without") ? rebuild : install);
    }
  }

  /** Without their addresses, of which each has several. */
  private static List<String> names(RdmaProvider provider) throws IOException {
    return provider.list(ANY).stream()
        .map(port -> port.description().replaceFirst("(?<= on )(\\S+) .*", "$1"))
        .distinct()
        .toList();
  }

  /**
   * Only an open port knows the traffic class, service level and partition that the host gives it.
   */
  private static List<String> openEach(RdmaProvider provider) throws IOException {
    Map<String, String> ports = new TreeMap<>();
    for (DeviceAttributes port : provider.list(ANY)) {
      int number = port.place().port().orElseThrow();
      ports.computeIfAbsent(
          port.device() + " port " + number, name -> describe(provider, port.device(), number));
    }
    return List.copyOf(ports.values());
  }

  private static String describe(RdmaProvider provider, String device, int port) {
    var options = DeviceOptions.builder().allowSoftware(true).connection(ConnectionMode.MANUAL);
    try (RdmaDevice opened = provider.open(options.device(device).port(port).build())) {
      return opened.attributes().description();
    } catch (IOException e) {
      return String.valueOf(e.getMessage());
    }
  }
}
