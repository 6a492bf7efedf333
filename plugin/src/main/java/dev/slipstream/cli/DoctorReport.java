package dev.slipstream.cli;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** All findings, and the settings that follow from them. */
record DoctorReport(List<DoctorFinding> findings, Map<String, String> settings) {
  int exitCode() {
    return findings.stream().mapToInt(finding -> finding.status().exitCode).max().orElse(0);
  }

  String toText() {
    StringBuilder text = new StringBuilder();
    String indent = " ".repeat(24);
    for (DoctorFinding finding : findings) {
      text.append(
          "%-8s %-14s %s\n".formatted(finding.status(), finding.check(), finding.summary()));
      finding.details().forEach(line -> text.append(indent).append(line).append('\n'));
      if (!finding.fix().isEmpty()) {
        text.append(indent).append("Fix: ").append(finding.fix()).append('\n');
      }
    }
    text.append("\nSettings, to add to spark-defaults.conf:\n\n");
    settings.forEach((key, value) -> text.append("%-36s %s\n".formatted(key, value)));
    return text.toString();
  }

  /** By hand, because the JSON libraries are Spark's. */
  String toJson() {
    String checks = findings.stream().map(DoctorReport::json).collect(Collectors.joining(",\n"));
    String pairs =
        settings.entrySet().stream()
            .map(setting -> "    " + quoted(setting.getKey()) + ": " + quoted(setting.getValue()))
            .collect(Collectors.joining(",\n"));
    return """
        {
          "exitCode": %d,
          "checks": [
        %s
          ],
          "settings": {
        %s
          }
        }
        """
        .formatted(exitCode(), checks, pairs);
  }

  private static String json(DoctorFinding finding) {
    return "    {\"check\": %s, \"status\": %s, \"summary\": %s, \"details\": [%s], \"fix\": %s}"
        .formatted(
            quoted(finding.check()),
            quoted(finding.status().toString()),
            quoted(finding.summary()),
            finding.details().stream().map(DoctorReport::quoted).collect(Collectors.joining(", ")),
            quoted(finding.fix()));
  }

  private static String quoted(String text) {
    return text.chars().mapToObj(DoctorReport::escaped).collect(Collectors.joining("", "\"", "\""));
  }

  private static String escaped(int c) {
    boolean special = c < ' ' || c > '~' || c == '"' || c == '\\';
    return special ? "\\u%04x".formatted(c) : Character.toString(c);
  }
}
