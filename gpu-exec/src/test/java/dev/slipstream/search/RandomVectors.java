package dev.slipstream.search;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** Seeded vectors, ordinary and awkward. An element may be null, and so may a vector. */
public enum RandomVectors {
  GAUSSIAN,
  /** Few distinct values, so that scores tie. */
  SMALL_INTEGERS,
  ALL_EQUAL,
  /** Scores that differ in their last bits only. */
  NEARLY_EQUAL,
  FAR_FROM_ORIGIN,
  /** Each vector at a scale of its own, from subnormal to near overflow. */
  ANY_SCALE,
  TINY,
  /** Nulls, zero vectors, NaN and infinities among ordinary vectors. */
  SPECIAL_VALUES;

  private static final Float[] SPECIALS = {
    null, Float.NaN, Float.POSITIVE_INFINITY, Float.NEGATIVE_INFINITY, Float.MAX_VALUE, -0f
  };

  public List<Float[]> make(Random random, int count, int dimensions) {
    List<Float[]> vectors = new ArrayList<>();
    for (int row = 0; row < count; row++) {
      vectors.add(one(random, dimensions));
    }
    return vectors;
  }

  private Float[] one(Random random, int dimensions) {
    double scale = Math.scalb(1.0, random.nextInt(-150, 126));
    Float[] vector = new Float[dimensions];
    for (int axis = 0; axis < dimensions; axis++) {
      double normal = random.nextGaussian();
      double value =
          switch (this) {
            case GAUSSIAN, SPECIAL_VALUES -> normal;
            case SMALL_INTEGERS -> random.nextInt(-1, 2);
            case ALL_EQUAL -> Math.sin(axis + 1);
            case NEARLY_EQUAL -> Math.sin(axis + 1) * (1 + 1e-6 * normal);
            case FAR_FROM_ORIGIN -> 1e4 + 0.01 * normal;
            case ANY_SCALE -> normal * scale;
            case TINY -> normal * 0x1p-73;
          };
      vector[axis] = (float) value;
    }
    switch (this == SPECIAL_VALUES && dimensions > 0 ? random.nextInt(40) : -1) {
      case 0 -> vector = null;
      case 1 -> Arrays.fill(vector, 0f);
      case 2, 3, 4 ->
          vector[random.nextInt(dimensions)] = SPECIALS[random.nextInt(SPECIALS.length)];
      default -> {}
    }
    return vector;
  }
}
