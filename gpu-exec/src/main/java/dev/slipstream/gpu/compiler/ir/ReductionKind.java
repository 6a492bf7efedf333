package dev.slipstream.gpu.compiler.ir;

/** How many elements become one. The order is that of the enum in reduce.cu. */
public enum ReductionKind {
  SUM,
  MEAN,
  SUM_SQUARE,
  L1,
  L2,
  PRODUCT,
  MAX,
  MIN
}
