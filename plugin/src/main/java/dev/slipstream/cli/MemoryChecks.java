package dev.slipstream.cli;

import dev.slipstream.natives.AvailableMemory;
import dev.slipstream.natives.SharedMemory;
import dev.slipstream.natives.SharedMemoryReader;
import java.io.IOException;
import java.util.OptionalLong;

/** The checks of what the arena needs. */
final class MemoryChecks {
  private static final long TRIAL_BYTES = 1 << 20;
  private static final long ROOMY_BYTES = 1L << 30;
  private static final int CAP_IPC_LOCK = 14;

  private MemoryChecks() {}

  static DoctorFinding sharedMemory() {
    String check = "shared memory";
    try (SharedMemory own = SharedMemory.create("slipstream-doctor", TRIAL_BYTES)) {
      own.commit(0, TRIAL_BYTES);
      try {
        SharedMemoryReader.open(own.location(), TRIAL_BYTES).close();
      } catch (IOException e) {
        return DoctorFinding.problem(
            check,
            String.valueOf(e.getMessage()),
            "Mount /proc, or executors on this host will read each other by TCP.");
      }
      return DoctorFinding.ok(check, "memfd works; the size of /dev/shm does not matter");
    } catch (IOException e) {
      return DoctorFinding.of(
          check,
          DoctorFinding.Severity.BLOCKED,
          String.valueOf(e.getMessage()),
          String.valueOf(e.getMessage()).contains("noexec")
              ? "Try again with --native-dir FOLDER, on a file system that allows programs."
              : "Run executors on Linux, on x86-64 or aarch64. Here map output goes to files.");
    }
  }

  static DoctorFinding cgroup(ProcAndSysFiles host) {
    AvailableMemory headroom = new AvailableMemory(host.root());
    OptionalLong limit = headroom.cgroupLimit();
    long free = headroom.bytes();
    String summary =
        (limit.isPresent()
                ? "the cgroup's limit is " + ProcAndSysFiles.size(limit.getAsLong())
                : "no cgroup limit")
            + (free == Long.MAX_VALUE ? "" : "; " + ProcAndSysFiles.size(free) + " are free");
    return free >= ROOMY_BYTES
        ? DoctorFinding.ok("memory", summary)
        : DoctorFinding.problem(
            "memory",
            summary,
            "Map output lives outside the heap, and with so little most goes to files. Give the"
                + " container more: on YARN and Kubernetes, set spark.slipstream.shuffle.memory, and before Spark 4.1 raise spark.executor.memoryOverhead too.");
  }

  static DoctorFinding memlock(ProcAndSysFiles host, boolean hasRdma) {
    String limit = host.field("proc/self/limits", "Max locked memory");
    if (!limit.matches("\\d{1,18}")) {
      return DoctorFinding.ok("memlock", limit.isEmpty() ? "unknown" : "unlimited");
    }
    String size = ProcAndSysFiles.size(Long.parseLong(limit));
    if (mayLockAnyAmount(host)) {
      return DoctorFinding.ok("memlock", size + ", which CAP_IPC_LOCK lifts");
    }
    if (!hasRdma) {
      return DoctorFinding.ok("memlock", size + ", which matters only with an RDMA device");
    }
    String hostKibibytes = host.field("proc/meminfo", "MemTotal:");
    if (hostKibibytes.matches("\\d{1,15}")
        && Long.parseLong(limit) >> 9 >= Long.parseLong(hostKibibytes)) {
      return DoctorFinding.ok("memlock", size);
    }
    return DoctorFinding.problem(
        "memlock",
        size + ", and RDMA locks the whole arena",
        "Set LimitMEMLOCK=infinity in the worker's or node manager's systemd unit, or"
            + " '* - memlock unlimited' in /etc/security/limits.conf. Give a pod the capability IPC_LOCK.");
  }

  /** The capability counts only in the first user namespace. */
  private static boolean mayLockAnyAmount(ProcAndSysFiles host) {
    String capabilities = host.field("proc/self/status", "CapEff:");
    return capabilities.matches("\\p{XDigit}{1,16}")
        && (Long.parseUnsignedLong(capabilities, 16) >> CAP_IPC_LOCK & 1) == 1
        && host.text("proc/self/uid_map").endsWith("4294967295");
  }
}
