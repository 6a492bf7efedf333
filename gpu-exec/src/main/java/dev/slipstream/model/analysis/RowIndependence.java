package dev.slipstream.model.analysis;

/** Whether a row's answer can depend on its batch. */
public sealed interface RowIndependence {
  /** It cannot, in batches of at least this many rows. */
  record Proven(int leastRows) implements RowIndependence {}

  /** It does, or there is no proof that it does not. */
  record Unproven(String reason) implements RowIndependence {}
}
