package dev.slipstream.search;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.FloatBuffer;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ScoreBoundTest {
  /**
   * A pair must pass the threshold that its own score would set, or a hair's lead would be lost.
   */
  @ParameterizedTest
  @EnumSource
  void noPairIsBoundedBelowItsScore(RandomVectors kind) {
    int checked = 0;
    for (int dimensions : new int[] {1, 3, 40, 1500}) {
      List<Float[]> vectors = kind.make(new Random(dimensions), 24, dimensions);
      for (VectorMetric metric : VectorMetric.values()) {
        checked += checkAllPairs(new Ranking(metric, true, 1), vectors, dimensions);
        checked += checkAllPairs(new Ranking(metric, false, 1), vectors, dimensions);
      }
    }
    assertThat(checked).isGreaterThan(5000);
  }

  private static int checkAllPairs(Ranking ranking, List<Float[]> rows, int dimensions) {
    Vectors vectors = new TestSearch.Listed(rows);
    ScoreBound bound = new ScoreBound(ranking, dimensions, vectors);
    float[] query = new float[bound.columns()];
    float[] item = new float[bound.columns()];
    int checked = 0;
    for (int left = 0; left < rows.size(); left++) {
      float[] elements = vectors.elements(left);
      if (elements == null || !bound.putQuery(elements, FloatBuffer.wrap(query))) {
        continue;
      }
      for (int right = 0; right < rows.size(); right++, checked++) {
        bound.putItem(vectors.elements(right), FloatBuffer.wrap(item));
        for (TestSearch.Sums sums : TestSearch.Sums.values()) {
          Float score = sums.score(ranking.metric(), rows.get(left), rows.get(right));
          if (score != null) {
            Neighbours only = new Neighbours(ranking, 1);
            only.offer(0, right, score);
            assertThat(lowerOfTwoDotProducts(query, item))
                .as("%s in %d dimensions", ranking, dimensions)
                .isGreaterThanOrEqualTo(bound.threshold(only, 0));
          }
        }
      }
    }
    return checked;
  }

  private static float lowerOfTwoDotProducts(float[] query, float[] item) {
    float forwards = 0;
    float backwards = 0;
    for (int axis = 0; axis < query.length; axis++) {
      forwards += query[axis] * item[axis];
      backwards += query[query.length - 1 - axis] * item[query.length - 1 - axis];
    }
    return Math.min(forwards, backwards);
  }
}
