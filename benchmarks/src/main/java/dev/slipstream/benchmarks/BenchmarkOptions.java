package dev.slipstream.benchmarks;

import dev.slipstream.harness.SparkApplication;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The command line of {@code bin/benchmark}. */
final class BenchmarkOptions {
  private static final double MAX_SCALE = 100_000;

  final Set<BenchmarkPart> parts = EnumSet.noneOf(BenchmarkPart.class);
  final Map<String, String> settings = new LinkedHashMap<>();
  final List<String> leftOut = new ArrayList<>();
  final List<SparkSetup> peers = new ArrayList<>();
  String master = SparkApplication.LOCAL_CLUSTER;
  double scale = 1;
  Path out = SparkApplication.ROOT.resolve("benchmarks/target/benchmark");
  private @Nullable String data;

  private BenchmarkOptions() {}

  /** Throws an {@link IllegalArgumentException} that says what is wrong. */
  static BenchmarkOptions parse(List<String> arguments) {
    BenchmarkOptions options = new BenchmarkOptions();
    Deque<String> rest = new ArrayDeque<>(arguments);
    while (!rest.isEmpty()) {
      String word = rest.remove().strip();
      if (!word.startsWith("-")) {
        options.parts.add(part(word));
      } else if (word.contains("=")) {
        String[] pair = word.split("=", 2);
        options.take(pair[0], pair[1]);
      } else {
        options.take(word, rest.isEmpty() ? "" : rest.remove().strip());
      }
    }
    if (options.parts.isEmpty()) {
      options.parts.addAll(EnumSet.complementOf(EnumSet.of(BenchmarkPart.COMET)));
    }
    if (options.parts.contains(BenchmarkPart.COMET) && !options.isLocal()) {
      throw new IllegalArgumentException(
          "comet runs on this host alone; on a cluster, give its settings to --peer");
    }
    if (options.parts.contains(BenchmarkPart.TPCH) && !options.isLocal() && options.data == null) {
      throw new IllegalArgumentException(
          "tpch on a cluster needs --data URI, a folder that every executor can write");
    }
    return options;
  }

  private static BenchmarkPart part(String word) {
    return Stream.of(BenchmarkPart.values())
        .filter(part -> part.label().equalsIgnoreCase(word))
        .findAny()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "'"
                        + word
                        + "' is none of the parts "
                        + Stream.of(BenchmarkPart.values()).map(BenchmarkPart::label).toList()));
  }

  private void take(String option, String value) {
    switch (option) {
      case "--master" -> master = value;
      case "--scale" -> scale = scaleOf(value);
      case "--without" -> leftOut.add(value);
      case "--data" -> data = value;
      case "--out" -> out = Path.of(value).toAbsolutePath();
      case "--peer" -> peers.add(peerOf(Path.of(value)));
      case "--conf" -> {
        String[] pair = value.split("=", 2);
        if (pair.length < 2) {
          throw new IllegalArgumentException("--conf takes KEY=VALUE, not '" + value + "'");
        }
        settings.put(pair[0].strip(), pair[1].strip());
      }
      default -> throw new IllegalArgumentException("there is no option " + option);
    }
    if (value.isEmpty()) {
      throw new IllegalArgumentException(option + " needs a value");
    }
  }

  private static double scaleOf(String value) {
    double scale = value.matches("\\d+\\.?\\d*|\\.\\d+") ? Double.parseDouble(value) : 0;
    if (scale <= 0 || scale > MAX_SCALE) {
      throw new IllegalArgumentException(
          "--scale takes a number above 0 and up to 100000, not '" + value + "'");
    }
    return scale;
  }

  private static SparkSetup peerOf(Path file) {
    Properties read = new Properties();
    try {
      read.load(new StringReader(Files.readString(file).replace("\uFEFF", "")));
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "cannot read the peer's settings in '" + file + "': " + e, e);
    }
    Map<String, String> settings = new HashMap<>();
    read.stringPropertyNames().forEach(key -> settings.put(key, read.getProperty(key).strip()));
    return new SparkSetup(
        "peer: " + file.getFileName().toString().replaceFirst("\\.[^.]*$", ""),
        SparkSetup.PluginJar.NONE,
        settings);
  }

  /** Stock Spark always runs, since all others are set against it. */
  boolean includes(SparkSetup contender) {
    return contender.equals(SparkSetup.STOCK)
        || leftOut.stream().noneMatch(contender.name()::equalsIgnoreCase);
  }

  boolean isLocal() {
    return master.startsWith("local");
  }

  /** Each scale has a folder of its own, since tables that are there are used as they are. */
  String tpchFolder() {
    return (data != null ? data : out.toString()) + "/tpch-" + scale;
  }
}
