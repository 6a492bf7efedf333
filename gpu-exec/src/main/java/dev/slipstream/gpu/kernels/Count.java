package dev.slipstream.gpu.kernels;

import java.io.Serializable;

/** A number that may depend on how many rows the batch has, padding included. */
public final class Count implements Serializable {
  private static final long serialVersionUID = 1;

  private final int factor;
  private final boolean perRow;
  private final int divisor;

  private Count(int factor, boolean perRow, int divisor) {
    this.factor = factor;
    this.perRow = perRow;
    this.divisor = divisor;
  }

  /** The same for every batch. */
  public static Count of(int count) {
    return new Count(ArgumentChecks.positive("a count", count), false, 1);
  }

  /** The number of rows, padding included. */
  public static Count rows() {
    return perRow(1);
  }

  /** The number of rows times {@code count}. */
  public static Count perRow(int count) {
    return new Count(ArgumentChecks.positive("a count per row", count), true, 1);
  }

  /** This count divided and rounded up: the blocks of {@code size} threads that cover it. */
  public Count dividedBy(int size) {
    long product = (long) divisor * ArgumentChecks.positive("a divisor", size);
    ArgumentChecks.require(
        product <= Integer.MAX_VALUE, "the divisor " + product + " is too large");
    return new Count(factor, perRow, (int) product);
  }

  long at(int rows) {
    return ((long) factor * (perRow ? rows : 1) + divisor - 1) / divisor;
  }
}
