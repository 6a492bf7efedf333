package dev.slipstream.common.compat;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/**
 * Which jar this is. It needs no Spark.
 *
 * @param hasModels false for the jar that holds the shuffle alone
 */
public record BuildInfo(String version, String scalaVersion, boolean hasModels) {
  public static final String PLUGIN = "dev.slipstream.SlipstreamPlugin";
  public static final String SHUFFLE_MANAGER = "dev.slipstream.shuffle.SlipstreamShuffleManager";
  public static final BuildInfo CURRENT = read();

  private static BuildInfo read() {
    try (InputStream in = BuildInfo.class.getResourceAsStream("build.properties")) {
      Properties facts = new Properties();
      facts.load(in);
      boolean hasModels =
          BuildInfo.class.getResource("/dev/slipstream/sql/SlipstreamExtensions.class") != null;
      return new BuildInfo(facts.getProperty("version"), facts.getProperty("scala"), hasModels);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Where this jar is. */
  public static String ownPath() {
    return pathOf(BuildInfo.class);
  }

  /** The jar or the folder that a class came from. */
  public static String pathOf(Class<?> type) {
    var source = type.getProtectionDomain().getCodeSource();
    if (source == null || source.getLocation() == null) {
      return CURRENT.jarName();
    }
    // A plus in a path is a plus.
    return URLDecoder.decode(
        source.getLocation().getPath().replace("+", "%2B"), StandardCharsets.UTF_8);
  }

  public String jarName() {
    return (hasModels ? "slipstream_" : "slipstream-shuffle_")
        + scalaVersion
        + "-"
        + version
        + ".jar";
  }

  public BuildInfo withModels(boolean wanted) {
    return new BuildInfo(version, scalaVersion, wanted);
  }

  /** The error for a use of {@code what} that the shuffle's jar cannot serve. */
  public String needsFullJar(String what) {
    return "%s needs the full jar, %s, in place of %s, which holds only the shuffle"
        .formatted(what, withModels(true).jarName(), ownPath());
  }
}
