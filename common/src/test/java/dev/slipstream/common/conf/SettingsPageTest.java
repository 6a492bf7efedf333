package dev.slipstream.common.conf;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;

/**
 * Run with {@code -Dslipstream.rewrite} to make the tables of {@code docs/reference/settings.md}
 * anew.
 */
class SettingsPageTest {
  private static final Path PAGE = Path.of("../docs/reference/settings.md");
  private static final Pattern GENERATED =
      Pattern.compile(
          "(?s)(?<=<!-- Made from SettingDefinitions.java -->\n).*(?=<!-- End of what is made -->)");

  private static String shownDefault(SettingDefinitions.DocumentedSetting entry) {
    if (!entry.whenUnset().isEmpty()) {
      return entry.whenUnset();
    }
    Object value = entry.setting().defaultValue();
    if (value instanceof Duration time) {
      return time.toSecondsPart() == 0
          ? "`" + time.toMinutes() + "min`"
          : "`" + time.toSeconds() + "s`";
    }
    return "`" + value + "`";
  }

  private static String tables() {
    StringBuilder text = new StringBuilder();
    String section = "";
    for (SettingDefinitions.DocumentedSetting entry : SettingDefinitions.entries()) {
      if (!entry.section().equals(section)) {
        section = entry.section();
        text.append(
            "\n## "
                + section
                + "\n\n| Setting | Default | Values | Meaning |\n|---|---|---|---|\n");
      }
      text.append(
          "| `%s` | %s | %s | %s |\n"
              .formatted(
                  entry.setting().key(),
                  shownDefault(entry),
                  entry.setting().expected().replaceAll("^one of \\[(.*)]$", "$1"),
                  entry.meaning()));
    }
    return text.append('\n').toString();
  }

  @Test
  void thePageHasTheSettingsOfTheCode() throws IOException {
    if (System.getProperty("slipstream.rewrite") != null) {
      Files.writeString(
          PAGE,
          GENERATED
              .matcher(Files.readString(PAGE))
              .replaceFirst(Matcher.quoteReplacement(tables())));
    }
    Matcher generated = GENERATED.matcher(Files.readString(PAGE));
    assertThat(generated.find()).isTrue();
    assertThat(generated.group()).isEqualTo(tables());
  }

  @Test
  void noPageNamesASettingThatIsNone() throws IOException {
    SparkConf named = new SparkConf(false);
    try (Stream<Path> pages = Files.walk(Path.of("../docs"))) {
      for (Path page : pages.filter(file -> file.toString().endsWith(".md")).toList()) {
        Pattern.compile("spark\\.slipstream(\\.[A-Za-z]+)++(?!\\.\\*)")
            .matcher(Files.readString(page))
            .results()
            .forEach(key -> named.set(key.group(), ""));
      }
    }
    assertThat(named.getAll()).hasSameSizeAs(SettingDefinitions.entries());
    assertThat(SettingKeyNormalizer.tidy(named)).isEmpty();
  }
}
