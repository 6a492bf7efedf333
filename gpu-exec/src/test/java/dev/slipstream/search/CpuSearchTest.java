package dev.slipstream.search;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.search.SearchListener.SearchCount;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class CpuSearchTest {
  @ParameterizedTest
  @EnumSource
  void findsWhatRankingEveryPairFinds(RandomVectors kind) {
    try (TestSearch search = new TestSearch(GpuMode.OFF)) {
      for (int seed = 0; seed < 36; seed++) {
        search.checkRandom(kind, seed, 12, 1500);
      }
      assertThat(search.count(SearchCount.CPU_PAIRS)).isPositive();
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"GAUSSIAN", "FAR_FROM_ORIGIN"})
  void ranksFewPairsOfManyTiles(RandomVectors kind) {
    try (TestSearch search = new TestSearch(GpuMode.OFF)) {
      search.checkDistances(kind, 1030, 1100);
      assertThat(search.count(SearchCount.CPU_PAIRS)).isEqualTo(1030 * 1100);
      assertThat(search.count(SearchCount.EXACT_PAIRS)).isBetween(1030 * 5L, 1030 * 10L);
    }
  }

  @Test
  void ranksEveryPairWhereOnnxRuntimeHasNoMemory() {
    try (TestSearch search =
        new TestSearch(GpuMode.OFF, new MemoryBudget(1024, true, wanted -> ""))) {
      search.checkDistances(RandomVectors.GAUSSIAN, 10, 2000);
      assertThat(search.count(SearchCount.CPU_PAIRS)).isZero();
      assertThat(search.count(SearchCount.EXACT_PAIRS)).isEqualTo(10 * 2000);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void oneVectorOfAnotherLengthRaisesTheScorersError(boolean isQuery) {
    List<Float[]> queries = RandomVectors.GAUSSIAN.make(new Random(1), 10, 4);
    List<Float[]> items = RandomVectors.GAUSSIAN.make(new Random(2), 300, 4);
    (isQuery ? queries : items).set(7, new Float[] {null, 1f});
    try (TestSearch search = new TestSearch(GpuMode.OFF)) {
      assertThatThrownBy(
              () ->
                  search.check(
                      new Ranking(VectorMetric.COSINE, true, 1),
                      TestSearch.Sums.IN_FLOAT,
                      queries,
                      items,
                      1))
          .hasMessage(isQuery ? "lengths 2 and 4" : "lengths 4 and 2");
      assertThat(search.count(SearchCount.CPU_PAIRS)).isZero();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 10})
  void stopsWhenCancelled(int queries) {
    try (TestSearch search = new TestSearch(GpuMode.OFF)) {
      search.checksBeforeCancel = 2;
      assertThatThrownBy(() -> search.checkDistances(RandomVectors.GAUSSIAN, queries, 10_000))
          .isInstanceOf(CancellationException.class);
    }
  }

  @Test
  void neighboursThatWereTakenStayToBeBeaten() {
    Neighbours neighbours = new Neighbours(new Ranking(VectorMetric.COSINE, true, 2), 1);
    neighbours.offer(0, 0, 0.5f);
    neighbours.offer(0, 1, 0.9f);
    assertThat(neighbours.takeNew(0))
        .containsExactly(new Neighbours.Match(1, 0.9f), new Neighbours.Match(0, 0.5f));
    neighbours.offer(0, 0, 0.5f);
    neighbours.offer(0, 1, 0.7f);
    neighbours.offer(0, 2, 0.6f);
    assertThat(neighbours.takeNew(0)).containsExactly(new Neighbours.Match(1, 0.7f));
  }

  @Test
  void nullQueriesMatchNothingEvenAmongItemsOfUnequalLengths() {
    List<Float[]> items = RandomVectors.GAUSSIAN.make(new Random(2), 300, 4);
    items.set(0, new Float[0]);
    try (TestSearch search = new TestSearch(GpuMode.OFF)) {
      search.check(
          new Ranking(VectorMetric.L2, false, 1),
          TestSearch.Sums.IN_FLOAT,
          Collections.nCopies(8, null),
          items,
          1);
    }
  }
}
