package dev.slipstream.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One run of {@code spark-submit}, in a folder of its own that keeps its logs. */
public final class SparkApplication {
  public static final Path ROOT =
      Path.of(System.getProperty("slipstream.root", ".")).toAbsolutePath();
  public static final Path HARNESS_JAR = ROOT.resolve("build-support/harness/target/harness.jar");
  public static final Path SPARK_JARS = HARNESS_JAR.resolveSibling("spark-home/jars");

  /** Where {@code build-support/setup.sh} installs other versions of Spark, and Comet. */
  public static final Path TOOLS =
      Path.of(
          System.getenv()
              .getOrDefault(
                  "SLIPSTREAM_TEST_TOOLS",
                  System.getProperty("user.home") + "/.cache/slipstream/tools"));

  public static final Path COMET_JAR = TOOLS.resolve("comet/comet-spark-spark4.1_2.13.jar");
  public static final String LOCAL_CLUSTER = "local-cluster[2,1,2048]";

  /** Emulation is some twenty times slower, and gains nothing from the optimizing compiler. */
  private static final String GUEST_JVM_OPTIONS =
      "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote";

  private final Path folder;
  private final Map<String, String> settings = new LinkedHashMap<>();
  private final Map<String, String> environment = new HashMap<>();
  private final List<String> wrapper = new ArrayList<>();
  private final List<Path> jars = new ArrayList<>();
  private @Nullable Path usersSubmit;

  /** Anything in the folder is deleted when the application runs. */
  public SparkApplication(Path folder) {
    this.folder = folder;
    set("spark.master", LOCAL_CLUSTER);
    set("spark.executor.memory", "2g");
    set("spark.ui.enabled", "false");
    // An executor that cannot start would be started again for ever.
    set("spark.deploy.maxExecutorRetries", "1");
  }

  public SparkApplication set(String key, String value) {
    settings.put(key, value);
    return this;
  }

  public SparkApplication set(Map<String, String> more) {
    settings.putAll(more);
    return this;
  }

  public SparkApplication withJar(Path jar) {
    jars.add(jar);
    return this;
  }

  /** Adds the one jar and the one setting, as a user would. */
  public SparkApplication withPlugin() throws IOException {
    return withPlugin(pluginJar());
  }

  public SparkApplication withPlugin(Path jar) {
    return withJar(jar).set("spark.plugins", "dev.slipstream.SlipstreamPlugin");
  }

  public static Path pluginJar() throws IOException {
    Path jar = pluginJar("2.13");
    if (!Files.exists(jar)) {
      throw new IOException("the plugin is not built: run mvn -DskipTests package");
    }
    return jar;
  }

  /** The small jar that lies beside a full one. */
  public static Path shuffleJar(Path fullJar) {
    return fullJar.resolveSibling(
        fullJar.getFileName().toString().replace("slipstream_", "slipstream-shuffle_"));
  }

  /** Where the build puts it. */
  public static Path pluginJar(String scalaVersion) {
    String version = SparkApplication.class.getPackage().getImplementationVersion();
    return ROOT.resolve("plugin/target/slipstream_" + scalaVersion + "-" + version + ".jar");
  }

  /** Runs the application in the Soft-RoCE guest, with the patience that this takes. */
  public SparkApplication inGuest() {
    wrapper.addAll(
        0,
        List.of(
            ROOT.resolve("build-support/guest").toString(),
            "env",
            "-C",
            "/run/out",
            "SPARK_SUBMIT_OPTS=" + GUEST_JVM_OPTIONS));
    environment.put("GUEST_OUT", folder.toString());
    environment.put("GUEST_TIMEOUT_S", "7200");
    set("spark.executor.extraJavaOptions", GUEST_JVM_OPTIONS);
    set("spark.executor.memory", "1g");
    set("spark.network.timeout", "600s");
    set("spark.executor.heartbeatInterval", "60s");
    return set("spark.slipstream.shuffle.peerTimeout", "120s");
  }

  /** Starts {@code spark-submit} through a command that runs its own arguments. */
  public SparkApplication through(List<String> command) {
    wrapper.addAll(command);
    return this;
  }

  /** Uses an installed Spark, whose own settings then size the executors. */
  public SparkApplication submittedBy(Path submit) {
    usersSubmit = submit;
    settings.remove("spark.executor.memory");
    return this;
  }

  public Path folder() {
    return folder;
  }

  /** Hands on each line that the driver prints, and returns its exit status. */
  public int run(
      String mainClass, Path jar, List<String> arguments, Duration limit, Consumer<String> lines)
      throws IOException, InterruptedException {
    delete(folder);
    Files.createDirectories(folder);
    ProcessBuilder builder =
        new ProcessBuilder(command(mainClass, jar, arguments))
            .directory(folder.toFile())
            .redirectErrorStream(usersSubmit == null);
    if (usersSubmit != null) {
      builder.redirectError(folder.resolve("driver.log").toFile());
    }
    builder.environment().putAll(environment);
    Process process = builder.start();
    Thread onExit = new Thread(() -> kill(process));
    Runtime.getRuntime().addShutdownHook(onExit);
    CompletableFuture<Process> watchdog =
        process.onExit().orTimeout(limit.toSeconds(), TimeUnit.SECONDS);
    var unused = watchdog.exceptionally(late -> kill(process));
    try (BufferedReader output =
        new BufferedReader(
            new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8))) {
      output.lines().forEach(lines);
      int status = process.waitFor();
      if (watchdog.isCompletedExceptionally()) {
        throw new IOException(
            "the application ran for more than "
                + limit.toSeconds()
                + " s; its logs are in "
                + folder);
      }
      return status;
    } finally {
      kill(process);
    }
  }

  private List<String> command(String mainClass, Path jar, List<String> arguments) {
    List<String> command = new ArrayList<>(wrapper);
    Path submit = usersSubmit != null ? usersSubmit : ROOT.resolve("build-support/spark-submit");
    command.addAll(List.of(submit.toString(), "--class", mainClass));
    settings.forEach((key, value) -> command.addAll(List.of("--conf", key + "=" + value)));
    if (!jars.isEmpty()) {
      command.addAll(
          List.of("--jars", jars.stream().map(Path::toString).collect(Collectors.joining(","))));
    }
    command.add(jar.toString());
    command.addAll(arguments);
    return command;
  }

  private static Process kill(Process process) {
    if (process.isAlive()) {
      List<ProcessHandle> descendants = process.descendants().toList();
      process.toHandle().destroyForcibly();
      descendants.forEach(ProcessHandle::destroyForcibly);
    }
    return process;
  }

  /** Deletes a tree, and follows no link. */
  public static void delete(Path tree) throws IOException {
    if (Files.exists(tree)) {
      try (Stream<Path> files = Files.walk(tree)) {
        for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(file);
        }
      }
    }
  }
}
