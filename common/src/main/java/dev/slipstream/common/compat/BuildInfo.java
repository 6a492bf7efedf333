package dev.slipstream.common.compat;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** Which jar this is. It needs no Spark. */
public record BuildInfo(String version, String scalaVersion) {
  public static final String PLUGIN = "dev.slipstream.SlipstreamPlugin";
  public static final String SHUFFLE_MANAGER = "dev.slipstream.shuffle.SlipstreamShuffleManager";
  public static final BuildInfo CURRENT = read();

  private static BuildInfo read() {
    try (InputStream in = BuildInfo.class.getResourceAsStream("build.properties")) {
      Properties facts = new Properties();
      facts.load(in);
      return new BuildInfo(facts.getProperty("version"), facts.getProperty("scala"));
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
    return "slipstream_" + scalaVersion + "-" + version + ".jar";
  }
}
