package dev.slipstream.search;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.search.SearchListener.SearchCount;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;

/** One task's searches, each checked against ranking every pair. */
final class TestSearch implements SearchListener, AutoCloseable {
  /** How a scorer sums: as Spark 4.2 does, or as 4.3. */
  enum Sums {
    IN_FLOAT,
    IN_DOUBLE;

    private double round(double value) {
      return this == IN_FLOAT ? (float) value : value;
    }

    Float score(VectorMetric metric, Float[] query, Float[] item) {
      if (query == null || item == null) {
        return null;
      }
      if (query.length != item.length) {
        throw new IllegalArgumentException("lengths " + query.length + " and " + item.length);
      }
      double sum = 0;
      double querySquares = 0;
      double itemSquares = 0;
      for (int axis = 0; axis < query.length; axis++) {
        if (query[axis] == null || item[axis] == null) {
          return null;
        }
        double a = query[axis];
        double b = item[axis];
        sum = round(sum + round(metric == VectorMetric.L2 ? round(a - b) * round(a - b) : a * b));
        querySquares = round(querySquares + round(a * a));
        itemSquares = round(itemSquares + round(b * b));
      }
      double norms = round(Math.sqrt(round(querySquares * itemSquares)));
      return switch (metric) {
        case COSINE -> norms == 0 ? null : (Float) (float) (sum / norms);
        case INNER_PRODUCT -> (Float) (float) sum;
        case L2 -> (Float) (float) Math.sqrt(sum);
      };
    }
  }

  record Listed(List<Float[]> rows) implements Vectors {
    @Override
    public int size() {
      return rows.size();
    }

    @Override
    public int length(int row) {
      return rows.get(row) == null ? NULL : rows.get(row).length;
    }

    @Override
    public float[] elements(int row) {
      Float[] boxed = rows.get(row);
      if (boxed == null || Arrays.asList(boxed).contains(null)) {
        return null;
      }
      float[] elements = new float[boxed.length];
      for (int axis = 0; axis < boxed.length; axis++) {
        elements[axis] = boxed[axis];
      }
      return elements;
    }
  }

  private final Map<SearchCount, Long> counts = new EnumMap<>(SearchCount.class);
  private final EngineRegistry registry;
  private final SearchEngines engines;
  int checksBeforeCancel = Integer.MAX_VALUE;

  TestSearch(GpuMode mode) {
    this(mode, MemoryBudget.unlimited());
  }

  TestSearch(GpuMode mode, MemoryBudget budget) {
    registry =
        new EngineRegistry(
            new EngineRegistry.Options(mode, OptionalLong.empty(), 1, true, List.of(), 2),
            budget,
            () -> {});
    engines = new SearchEngines(registry, List.of(), this);
  }

  /** Shape, ranking and the scorer's precision all come from the seed. */
  void checkRandom(RandomVectors kind, long seed, int maxQueries, int maxItems) {
    Random random = new Random(new SplittableRandom(seed * 100 + kind.ordinal()).nextLong());
    int dimensions = List.of(0, 1, 2, 3, 8, 17, 17, 70).get(random.nextInt(8));
    Ranking ranking =
        new Ranking(
            VectorMetric.values()[(int) (seed % 3)], seed / 3 % 2 == 0, 1 + random.nextInt(12));
    List<Float[]> queries = kind.make(random, random.nextInt(4, maxQueries), dimensions);
    List<Float[]> items = kind.make(random, random.nextInt(100, maxItems), dimensions);
    check(ranking, Sums.values()[random.nextInt(2)], queries, items, 1 + random.nextInt(3));
  }

  void check(Ranking ranking, Sums sums, List<Float[]> queries, List<Float[]> items, int blocks) {
    Neighbours neighbours = new Neighbours(ranking, queries.size());
    for (int block = 0; block < blocks; block++) {
      int first = items.size() * block / blocks;
      List<Float[]> part = items.subList(first, items.size() * (block + 1) / blocks);
      try (BlockSearch search = new BlockSearch(ranking, new Listed(part), engines, 0)) {
        search.search(
            new Listed(queries),
            (query, item) -> sums.score(ranking.metric(), queries.get(query), part.get(item)),
            neighbours,
            first);
      }
    }
    for (int query = 0; query < queries.size(); query++) {
      Float[] vector = queries.get(query);
      List<Float> all =
          items.stream().map(item -> sums.score(ranking.metric(), vector, item)).toList();
      Comparator<Float> order =
          ranking.largestFirst() ? Comparator.reverseOrder() : Comparator.naturalOrder();
      List<Float> best =
          all.stream().filter(Objects::nonNull).sorted(order).limit(ranking.k()).toList();
      List<Neighbours.Match> found = neighbours.takeNew(query);
      assertThat(found.stream().map(Neighbours.Match::score).toList())
          .as("%s, query %d", ranking, query)
          .isEqualTo(best);
      assertThat(found.stream().map(match -> all.get(match.item())).toList()).isEqualTo(best);
      assertThat(found).doesNotHaveDuplicates();
    }
  }

  /** The five nearest by distance, in one block. */
  void checkDistances(RandomVectors kind, int queries, int items) {
    Random random = new Random(1);
    check(
        new Ranking(VectorMetric.L2, false, 5),
        Sums.IN_FLOAT,
        kind.make(random, queries, 6),
        kind.make(random, items, 6),
        1);
  }

  long count(SearchCount count) {
    return counts.getOrDefault(count, 0L);
  }

  @Override
  public void add(SearchCount count, long amount) {
    counts.merge(count, amount, Long::sum);
  }

  @Override
  public void checkCancelled() {
    if (checksBeforeCancel-- == 0) {
      throw new CancellationException();
    }
  }

  @Override
  public void close() {
    try (registry) {
      engines.close();
    }
  }
}
