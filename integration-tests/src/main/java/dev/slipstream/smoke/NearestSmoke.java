package dev.slipstream.smoke;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF2;
import org.apache.spark.sql.types.DataTypes;

/**
 * Seeded nearest-neighbour joins beside Spark's own plan, for a Spark that has {@code NEAREST BY}.
 */
final class NearestSmoke {
  private static final List<String> FUNCTIONS =
      List.of("vector_cosine_similarity", "vector_inner_product", "vector_l2_distance");
  private static final int KINDS = 4;
  private static final int DIMENSIONS = 300;
  private static final Float[] SPECIALS = {
    null, Float.NaN, Float.POSITIVE_INFINITY, Float.MAX_VALUE
  };

  private NearestSmoke() {}

  /** The queries whose scores are not Spark's, or that did not take our plan. */
  static List<String> wrongJoins(SparkSession spark) {
    spark
        .udf()
        .register(
            "vector",
            (UDF2<Long, Integer, Float[]>) NearestSmoke::vector,
            DataTypes.createArrayType(DataTypes.FloatType));
    List<String> wrong = new ArrayList<>();
    for (int seed = 0; seed < 2 * KINDS * FUNCTIONS.size(); seed++) {
      // Spark takes -0.0 and 0.0 for a tie, and adding zero makes them look alike too.
      String query =
          """
          SELECT q.id, %1$s(d.v, q.v) + 0F
          FROM (SELECT id, vector(-id, %2$d) v FROM range(1, 61, 1, 1)) q LEFT JOIN (SELECT id, vector(id, %2$d) v FROM range(0, 600, 1, 1)) d
          EXACT NEAREST %3$d BY %4$s %1$s(q.v, d.v)"""
              .formatted(
                  FUNCTIONS.get(seed % FUNCTIONS.size()),
                  seed % KINDS,
                  seed + 1,
                  seed < KINDS * FUNCTIONS.size() ? "SIMILARITY" : "DISTANCE");
      if (!rows(spark, query, false).equals(rows(spark, query, true))) {
        wrong.add(query.replace('\n', ' '));
      }
    }
    return wrong;
  }

  private static List<String> rows(SparkSession spark, String query, boolean isOurs) {
    spark.conf().set("spark.slipstream.sql.nearest.enabled", isOurs);
    Dataset<Row> frame = spark.sql(query);
    if (frame.queryExecution().executedPlan().toString().contains("NearestSearch") != isOurs) {
      return List.of("another plan", String.valueOf(isOurs));
    }
    return frame.collectAsList().stream().map(Row::toString).sorted().toList();
  }

  /**
   * Nearly equal; far from the origin; of any scale; or now and then zero, or with a special value.
   */
  private static Float[] vector(Long seed, Integer kind) {
    SplittableRandom random = new SplittableRandom(seed);
    double scale = Math.scalb(1.0, random.nextInt(-150, 126));
    Float[] vector = new Float[DIMENSIONS];
    for (int axis = 0; axis < DIMENSIONS; axis++) {
      double normal = random.nextGaussian();
      vector[axis] =
          (float)
              switch (kind) {
                case 0 -> Math.sin(axis) * (1 + 1e-6 * normal);
                case 1 -> 1e4 + 0.01 * normal;
                case 2 -> normal * scale;
                default -> seed % 50 == 0 ? 0 : normal;
              };
    }
    if (kind == KINDS - 1 && seed % 19 == 0) {
      vector[random.nextInt(DIMENSIONS)] = SPECIALS[random.nextInt(SPECIALS.length)];
    }
    return vector;
  }
}
