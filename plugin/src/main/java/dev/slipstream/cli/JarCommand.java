package dev.slipstream.cli;

import dev.slipstream.common.compat.BuildInfo;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Says where the jar is, which a user of the Python package has no other way to know. */
public final class JarCommand {
  private static final String USAGE =
      """
      usage: jar [--shuffle-only]
      Prints the path of the jar, as in spark-submit --jars "$(slipstream jar)".
        --shuffle-only   the small jar beside it, which has no models\
      """;

  private JarCommand() {}

  public static int run(List<String> arguments, PrintWriter out, PrintWriter err) {
    if (arguments.contains("--help") || arguments.contains("-h")) {
      out.println(USAGE);
      return 0;
    }
    Path jar = Path.of(BuildInfo.ownPath());
    for (String word : arguments) {
      if (!word.equals("--shuffle-only")) {
        err.println(word + ": there is no such option\n" + USAGE);
        return 2;
      }
      jar = jar.resolveSibling(BuildInfo.CURRENT.withModels(false).jarName());
    }
    if (!Files.exists(jar)) {
      err.println("There is no " + jar + ".");
      return 2;
    }
    out.println(jar);
    return 0;
  }
}
