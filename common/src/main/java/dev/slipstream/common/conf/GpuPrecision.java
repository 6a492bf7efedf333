package dev.slipstream.common.conf;

import java.util.Locale;

/** The values of {@link GpuSettings#PRECISION}. */
public enum GpuPrecision {
  FP32,
  FP16;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
