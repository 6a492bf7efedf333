package dev.slipstream.gpu.compiler.ir;

/** How a row is scaled by its own statistics. The order is that of the enum in rows.cu. */
public enum NormalizationKind {
  SOFTMAX,
  /** A softmax that gives zeros for a row that is all minus infinity. */
  MASKED_SOFTMAX,
  LOG_SOFTMAX,
  LAYER_NORM,
  BY_L1,
  BY_L2,
  BY_MAX
}
