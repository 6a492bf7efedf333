package dev.slipstream.search;

import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Writes queries and items as rows whose dot product, in fp32 and in any order, is never below the
 * pair's <em>key</em>. The key is the exact score, squared for a distance, and negated if the
 * smallest come first. Two more columns carry the norms and the margin for rounding, so that an
 * engine does nothing but multiply.
 *
 * <p>Here is the proof. Each vector of d elements becomes a row of d + 2, such that the dot product
 * of two rows is the key plus a margin. For the cosine the rows hold unit vectors. For the distance
 * they hold the vectors less a median of the items, and their squared norms, so that vectors far
 * from the origin do not cancel to noise.
 *
 * <p>With u = 2^-24, a sum of n products in fp32 errs by at most about n * u times the sum of their
 * magnitudes, in any order, with or without fused multiply-adds. That covers our product and Spark
 * 4.2's functions; Spark 4.3 sums in double and errs less. With the rounding of the rows and of the
 * result, the errors for a query q and an item x add up as follows.
 *
 * <pre>
 * Metric            The product  Spark's function  The rows  In units of
 * Inner product     d + 2        d                 2         u |q| |x|
 * Cosine            d + 2        2d + 3            4         u
 * Squared distance  2d + 4       2d + 8            5         u (|q|^2 + |x|^2), after centring
 * </pre>
 *
 * <p>The margin is 5(d + 8) of those units. For d up to 65,536, the terms of second order add less
 * than 3% to the errors, so the computed product is never below the computed key. A further 2^-70
 * covers underflow. Nothing overflows while norms are at most 2^30, and the cosine also needs them
 * to be at least 2^-30. A vector outside those limits, or with NaN or an infinity, is ranked
 * exactly against all others.
 */
final class ScoreBound {
  /** Beyond this, rounding errors compound more than the margin allows. */
  static final int MAX_DIMENSIONS = 1 << 16;

  private static final double UNIT_ROUNDOFF = 0x1p-24;

  /** More than all that can underflow, or be flushed to zero. */
  private static final double ABSOLUTE_MARGIN = 0x1p-70;

  /** Between these, even the product of two squared norms is a normal float. */
  private static final double MAX_NORM = 0x1p30;

  private static final double MIN_NORM = 0x1p-30;

  /** The bound of an item that every query must rank, and of one that has no score. */
  private static final float ALWAYS = Float.MAX_VALUE;

  private static final float NEVER = -Float.MAX_VALUE;

  private static final int CENTRE_SAMPLES = 15;

  private final VectorMetric metric;
  private final int sign;
  private final int dimensions;
  private final double margin;

  /** Distances are taken from here, or vectors far from the origin would all pass the margin. */
  private final float[] centre;

  ScoreBound(Ranking ranking, int dimensions, Vectors items) {
    this.metric = ranking.metric();
    this.sign = ranking.largestFirst() ? 1 : -1;
    this.dimensions = dimensions;
    margin = 5 * (dimensions + 8) * UNIT_ROUNDOFF;
    centre = metric == VectorMetric.L2 ? medianOfSample(items, dimensions) : new float[0];
  }

  int columns() {
    return dimensions + 2;
  }

  /** Overwrites the vector. Writes nothing, and returns false, if the proof does not cover it. */
  boolean putQuery(float[] vector, FloatBuffer row) {
    double norm = centredNorm(vector);
    if (!isCovered(norm)) {
      return false;
    }
    switch (metric) {
      case COSINE -> put(row, vector, sign / norm, 0, 1);
      case INNER_PRODUCT -> put(row, vector, sign, margin * norm, 1);
      case L2 -> put(row, vector, -2 * sign, (sign + margin) * norm * norm, 1);
    }
    return true;
  }

  /** Overwrites the vector. */
  void putItem(float @Nullable [] vector, FloatBuffer row) {
    double norm = vector == null ? 0 : centredNorm(vector);
    if (vector == null || (metric == VectorMetric.COSINE && norm == 0)) {
      put(row, new float[dimensions], 0, 0, NEVER);
    } else if (!isCovered(norm)) {
      put(row, new float[dimensions], 0, 0, ALWAYS);
    } else {
      switch (metric) {
        case COSINE -> put(row, vector, 1 / norm, 0, margin);
        case INNER_PRODUCT -> put(row, vector, 1, norm, ABSOLUTE_MARGIN);
        case L2 -> put(row, vector, 1, 1, (sign + margin) * norm * norm + ABSOLUTE_MARGIN);
      }
    }
  }

  /** An item whose bound is below this cannot join the query's neighbours. */
  float threshold(Neighbours neighbours, int query) {
    return neighbours.isFull(query) ? keyOf(neighbours.worstScore(query)) : Math.nextUp(NEVER);
  }

  /** Rounded down, and kept where {@link #ALWAYS} reaches it and {@link #NEVER} does not. */
  private float keyOf(float score) {
    double value = Float.isNaN(score) ? Double.POSITIVE_INFINITY : score;
    double key = sign * (metric == VectorMetric.L2 ? value * value : value);
    return Math.max(Math.nextDown((float) key), Math.nextUp(NEVER));
  }

  /** False for NaN. */
  private boolean isCovered(double norm) {
    return norm <= MAX_NORM && (metric != VectorMetric.COSINE || norm >= MIN_NORM);
  }

  private double centredNorm(float[] vector) {
    for (int axis = 0; axis < centre.length; axis++) {
      vector[axis] -= centre[axis];
    }
    double squares = 0;
    for (float element : vector) {
      squares += (double) element * element;
    }
    return Math.sqrt(squares);
  }

  private static void put(
      FloatBuffer row, float[] vector, double scale, double first, double second) {
    float factor = (float) scale;
    for (int axis = 0; axis < vector.length; axis++) {
      vector[axis] *= factor;
    }
    row.put(vector).put((float) first).put((float) second);
  }

  /** A median, which a few wild vectors do not move. Any finite centre gives right answers. */
  private static float[] medianOfSample(Vectors items, int dimensions) {
    List<float[]> sample = new ArrayList<>();
    for (int item = 0; item < items.size(); item += items.size() / CENTRE_SAMPLES + 1) {
      Optional.ofNullable(items.elements(item)).ifPresent(sample::add);
    }
    float[] centre = new float[dimensions];
    float[] values = new float[sample.size()];
    for (int axis = 0; axis < dimensions && values.length > 0; axis++) {
      for (int at = 0; at < values.length; at++) {
        values[at] = sample.get(at)[axis];
      }
      Arrays.sort(values);
      float median = values[values.length / 2];
      centre[axis] = Float.isFinite(median) ? median : 0;
    }
    return centre;
  }
}
