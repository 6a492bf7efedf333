package dev.slipstream.search;

import java.util.Locale;

/** How two vectors are compared. */
public enum VectorMetric {
  COSINE,
  INNER_PRODUCT,
  L2;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
