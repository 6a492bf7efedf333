package dev.slipstream.cli;

import java.util.List;
import java.util.Locale;

/**
 * What one check found.
 *
 * @param fix what to do about it; empty if all is well
 */
record DoctorFinding(
    String check, Severity status, String summary, List<String> details, String fix) {
  /** Worst last. */
  enum Severity {
    OK(0),
    /** The host lacks something that the plugin can do without. */
    ABSENT(0),
    /** The host has something that the plugin cannot use as it is set up. */
    PROBLEM(1),
    /** This host can have no arena. */
    BLOCKED(3);

    final int exitCode;

    Severity(int exitCode) {
      this.exitCode = exitCode;
    }

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  static DoctorFinding ok(String check, String summary) {
    return new DoctorFinding(check, Severity.OK, summary, List.of(), "");
  }

  static DoctorFinding problem(String check, String summary, String fix) {
    return of(check, Severity.PROBLEM, summary, fix);
  }

  static DoctorFinding of(String check, Severity status, String summary, String fix) {
    return new DoctorFinding(check, status, summary, List.of(), fix);
  }

  DoctorFinding with(List<String> lines) {
    return new DoctorFinding(check, status, summary, List.copyOf(lines), fix);
  }

  boolean isOk() {
    return status == Severity.OK;
  }
}
