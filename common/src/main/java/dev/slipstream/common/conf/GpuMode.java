package dev.slipstream.common.conf;

import java.util.Locale;

/** The values of {@link GpuSettings#MODE}. */
public enum GpuMode {
  AUTO,
  REQUIRED,
  OFF;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
