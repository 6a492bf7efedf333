package dev.slipstream.cli;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.natives.NativeLibraryFolder;
import dev.slipstream.rdma.fabric.FabricProvider;
import dev.slipstream.rdma.verbs.VerbsProvider;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;

/** Checks a host as an executor would find it. It opens no connection and changes nothing. */
public final class DoctorCommand {
  private static final String USAGE =
      """
      usage: doctor [--json] [--native-dir FOLDER]
      Checks this host for what Slipstream can use, and prints the settings to paste.
      Run it as the executors' user, and in their container if they have one.
        --json         prints one JSON object
        --native-dir   as spark.slipstream.native.dir, for hosts whose /tmp is noexec
      It exits with 0 if all that the host has can be used, 1 if something needs its fix,
      2 on a bad argument, and 3 if this host can have no arena.\
      """;

  private DoctorCommand() {}

  public static int run(List<String> arguments, PrintWriter out, PrintWriter err) {
    boolean json = false;
    for (Iterator<String> words = arguments.iterator(); words.hasNext(); ) {
      String word = words.next();
      try {
        switch (word) {
          case "--help", "-h" -> {
            out.println(USAGE);
            return 0;
          }
          case "--json" -> json = true;
          case "--native-dir" -> NativeLibraryFolder.use(Path.of(words.next()));
          default -> throw new IllegalArgumentException("there is no such option");
        }
      } catch (IOException | IllegalArgumentException | NoSuchElementException e) {
        String why = e instanceof NoSuchElementException ? "expected a folder" : e.getMessage();
        err.println(word + ": " + why);
        err.println(USAGE);
        return 2;
      }
    }
    DoctorReport diagnosis = examine(new ProcAndSysFiles(Path.of("/")));
    out.print(json ? diagnosis.toJson() : diagnosis.toText());
    out.flush();
    return diagnosis.exitCode();
  }

  static DoctorReport examine(ProcAndSysFiles host) {
    RdmaChecks rdma = new RdmaChecks(host);
    List<DoctorFinding> findings = new ArrayList<>();
    findings.add(jar());
    findings.add(MemoryChecks.sharedMemory());
    findings.add(MemoryChecks.cgroup(host));
    findings.add(rdma.devices());
    findings.add(RdmaChecks.provider(new VerbsProvider(), rdma.hasDevice() && !rdma.hasOnlyEfa()));
    findings.add(RdmaChecks.provider(new FabricProvider(), rdma.hasOnlyEfa()));
    findings.add(MemoryChecks.memlock(host, rdma.hasDevice()));
    if (BuildInfo.CURRENT.hasModels()) {
      findings.addAll(GpuChecks.run(host));
    }
    return new DoctorReport(findings, settings(findings));
  }

  private static boolean isForSpark35() {
    return BuildInfo.CURRENT.scalaVersion().equals("2.12");
  }

  private static DoctorFinding jar() {
    return DoctorFinding.ok(
        "jar",
        "Slipstream %s%s for Spark %s, on Java %d, %s %s"
            .formatted(
                BuildInfo.CURRENT.version(),
                BuildInfo.CURRENT.hasModels() ? "" : ", the shuffle alone,",
                isForSpark35() ? "3.5" : "4.0 to 4.3",
                Runtime.version().feature(),
                System.getProperty("os.name"),
                System.getProperty("os.arch")));
  }

  private static Map<String, String> settings(List<DoctorFinding> findings) {
    Map<String, String> settings = new LinkedHashMap<>();
    String jar = BuildInfo.ownPath();
    settings.put("spark.jars", jar);
    settings.put("spark.plugins", BuildInfo.PLUGIN);
    if (isForSpark35()) {
      settings.put("spark.shuffle.manager", BuildInfo.SHUFFLE_MANAGER);
      settings.put("spark.driver.extraClassPath", jar);
      settings.put("spark.executor.extraClassPath", jar);
    }
    NativeLibraryFolder.chosen()
        .ifPresent(folder -> settings.put(Settings.NATIVE_DIR, folder.toString()));
    // With no amount, a standalone executor takes the first card, and a local job cannot hang.
    if (findings.stream()
        .anyMatch(finding -> finding.check().equals(GpuChecks.GPUS) && finding.isOk())) {
      settings.put(GpuSettings.MODE, "auto");
    }
    return settings;
  }
}
