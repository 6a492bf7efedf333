package dev.slipstream;

import dev.slipstream.cli.DoctorCommand;
import dev.slipstream.cli.ExplainCommand;
import dev.slipstream.cli.JarCommand;
import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.rdma.link.LinkCommand;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** What {@code java -jar} runs. Nothing that it loads may need a class that Spark supplies. */
public final class CommandLine {
  private static final String USAGE =
      """
      usage: slipstream COMMAND [--help], or java -jar JAR COMMAND [--help]
        doctor    checks this host, and prints the settings to paste
        link      checks RDMA between two hosts, and prints its latency and bandwidth
        explain   prints a model's Spark types, and whether it runs on the GPU
        jar       prints the jar's path, for --jars\
      """;

  private CommandLine() {}

  public static void main(String[] arguments) {
    PrintWriter out = new PrintWriter(System.out, true, StandardCharsets.UTF_8);
    PrintWriter err = new PrintWriter(System.err, true, StandardCharsets.UTF_8);
    String command = arguments.length == 0 ? "" : arguments[0].toLowerCase(Locale.ROOT);
    List<String> rest = Stream.of(arguments).skip(1).toList();
    System.exit(
        switch (command) {
          case "doctor" -> DoctorCommand.run(rest, out, err);
          case "link" -> LinkCommand.run(rest, out, err);
          case "explain" -> {
            if (BuildInfo.CURRENT.hasModels()) {
              yield ExplainCommand.run(rest, out, err);
            }
            err.println(BuildInfo.CURRENT.needsFullJar("explain"));
            yield 2;
          }
          case "jar" -> JarCommand.run(rest, out, err);
          case "--version" -> {
            out.println(BuildInfo.CURRENT.jarName());
            yield 0;
          }
          case "--help", "-h", "help" -> {
            out.println(USAGE);
            yield 0;
          }
          default -> {
            if (!command.isEmpty()) {
              err.println("There is no command '" + arguments[0] + "'.");
            }
            err.println(USAGE);
            yield 2;
          }
        });
  }
}
