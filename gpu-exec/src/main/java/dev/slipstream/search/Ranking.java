package dev.slipstream.search;

import java.io.Serializable;

/**
 * Which items a query wants: the {@code k} with the largest or smallest scores. NaN is the largest.
 */
public record Ranking(VectorMetric metric, boolean largestFirst, int k) implements Serializable {
  @Override
  public String toString() {
    return k + (largestFirst ? " largest" : " smallest") + " by " + metric;
  }
}
