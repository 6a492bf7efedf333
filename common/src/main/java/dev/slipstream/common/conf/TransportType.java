package dev.slipstream.common.conf;

import java.util.Locale;

/** The values of {@link Settings#TRANSPORT}. */
public enum TransportType {
  AUTO,
  SHM,
  VERBS,
  FABRIC,
  TCP;

  /** Whether this value lets {@code transport} be used. */
  public boolean allows(TransportType transport) {
    return this == AUTO || this == transport;
  }

  /** Whether the user demands one-sided reads, and would rather fail than go without. */
  public boolean isDemand() {
    return this != AUTO && this != TCP;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
