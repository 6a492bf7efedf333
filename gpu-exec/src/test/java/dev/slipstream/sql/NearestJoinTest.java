package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.text.Encoders;
import dev.slipstream.search.RandomVectors;
import dev.slipstream.search.SearchListener.SearchCount;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Nearest-neighbour joins beside Spark's own plan for them. */
class NearestJoinTest {
  private static final List<String> FUNCTIONS =
      List.of("vector_cosine_similarity", "vector_inner_product", "vector_l2_distance");
  private static final String THRESHOLD = "spark.sql.autoBroadcastJoinThreshold";
  private static final String JOIN =
      " FROM q JOIN d EXACT NEAREST 3 BY DISTANCE vector_l2_distance(q.v, d.v)";
  private static final int SEEDS =
      Boolean.parseBoolean(System.getenv("SLIPSTREAM_FULL_TESTS")) ? 12 : 2;

  private static ScoringSession session;

  @BeforeAll
  static void start() {
    session = new ScoringSession(GpuMode.OFF);
  }

  @AfterAll
  static void stop() {
    session.close();
  }

  @BeforeEach
  void addTables() {
    Random random = new Random(1);
    table("q", RandomVectors.GAUSSIAN.make(random, 6, 4));
    table("d", RandomVectors.GAUSSIAN.make(random, 40, 4));
    session.spark.conf().unset(THRESHOLD);
  }

  private static void table(String name, List<Float[]> vectors) {
    List<Row> rows =
        IntStream.range(0, vectors.size())
            .mapToObj(id -> RowFactory.create(id, vectors.get(id)))
            .toList();
    session
        .spark
        .createDataFrame(rows, StructType.fromDDL("id int, v array<float>"))
        .createOrReplaceTempView(name);
  }

  private static String plan(Dataset<Row> frame) {
    return frame.queryExecution().executedPlan().toString();
  }

  private static List<String> sorted(List<Row> rows) {
    return rows.stream().map(Row::toString).sorted().toList();
  }

  private static List<String> stock(Supplier<Dataset<Row>> query) {
    List<String> rows = new ArrayList<>();
    session.with(
        GpuSettings.NEAREST_ENABLED,
        "false",
        () -> {
          Dataset<Row> frame = query.get();
          assertThat(plan(frame)).doesNotContain("NearestSearch");
          rows.addAll(sorted(frame.collectAsList()));
        });
    return rows;
  }

  private static void assertAsStock(Supplier<Dataset<Row>> query, boolean isOurs) {
    Dataset<Row> frame = query.get();
    assertThat(plan(frame).contains("NearestSearch")).as(plan(frame)).isEqualTo(isOurs);
    assertThat(sorted(frame.collectAsList())).isEqualTo(stock(query));
  }

  /** Items that tie may differ, so the rows have scores, and only say whether there is an item. */
  @ParameterizedTest
  @EnumSource
  void randomJoinsHaveSparksScores(RandomVectors kind) {
    for (int seed = 0; seed < SEEDS; seed++) {
      Random random = new Random(new SplittableRandom(seed * 100L + kind.ordinal()).nextLong());
      // The first is large enough for the product, in each of four partitions.
      int dimensions = seed == 0 ? 1500 : random.nextInt(20);
      table("q", kind.make(random, seed == 0 ? 30 : random.nextInt(60), dimensions));
      table("d", kind.make(random, seed == 0 ? 800 : random.nextInt(60), dimensions));
      session.spark.conf().set(THRESHOLD, random.nextBoolean() ? "-1" : "10m");
      String function = FUNCTIONS.get((seed + kind.ordinal()) % 3);
      // The other order of the operands is computed from the rows that come out, not reused.
      String query =
          "SELECT q.id, d.id IS NULL, %s(d.v, q.v) + 0 FROM q %s JOIN d %s NEAREST %d BY %s %s(q.v, d.v)"
              .formatted(
                  function,
                  random.nextBoolean() ? "LEFT" : "",
                  random.nextBoolean() ? "EXACT" : "APPROX",
                  1 + random.nextInt(seed == 0 ? 10 : 70),
                  random.nextBoolean() ? "SIMILARITY" : "DISTANCE",
                  function);
      ScoringSession.QueryResult ours = session.run(query);
      assertThat(sorted(ours.rows())).as(query).isEqualTo(stock(() -> session.sql(query)));
      assertThat(seed > 0 || kind == RandomVectors.TINY || ours.count(SearchCount.CPU_PAIRS) > 0)
          .isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT *" + JOIN,
        "SELECT count(*)" + JOIN,
        "SELECT d.id, q.id FROM d LEFT JOIN q EXACT NEAREST 100000 BY SIMILARITY vector_inner_product(q.v, d.v)",
        "SELECT a.id, b.id, vector_l2_distance(a.v, b.v), vector_l2_distance(b.v, b.v) FROM d a JOIN d b EXACT NEAREST 2 BY DISTANCE vector_l2_distance(a.v, b.v)",
        "SELECT q.id, d.id FROM q JOIN d EXACT NEAREST 2 BY DISTANCE vector_l2_distance(reverse(d.v), transform(q.v, x -> -x))",
        "SELECT q.id, d.id FROM q JOIN d EXACT NEAREST 2 BY DISTANCE vector_l2_distance(array(1F, 0F, 0F, 0F), d.v)",
        "SELECT q.id, vector_l2_distance(q.v, coalesce(e.v, q.v)), vector_l2_distance(q.v, nvl(e.v, array(0F, 0F, 0F, 0F))) FROM q LEFT JOIN (SELECT * FROM d WHERE id < 0) e EXACT NEAREST 1 BY DISTANCE vector_l2_distance(q.v, nvl(e.v, array(0F, 0F, 0F, 0F)))",
        "SELECT id FROM d WHERE id IN (SELECT d.id" + JOIN + ")",
        "WITH near AS (SELECT q.id a, d.id b"
            + JOIN
            + ") SELECT x.a, y.a FROM near x JOIN near y USING (b)",
        "SELECT q.id, d.id, e.id"
            + JOIN
            + " JOIN d e EXACT NEAREST 2 BY SIMILARITY vector_cosine_similarity(d.v, e.v) WHERE e.id > 3",
      })
  void queriesOfEveryShapeHaveSparksRows(String query) {
    assertAsStock(() -> session.sql(query), true);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "abs(q.id - d.id * 1.1)",
        "1 - vector_cosine_similarity(q.v, d.v)",
        "vector_l2_distance(q.v, if(q.id > 2, d.v, reverse(d.v)))"
      })
  void otherRankingsKeepSparksPlan(String ranking) {
    assertThat(plan(session.sql("SELECT * FROM q JOIN d EXACT NEAREST 2 BY DISTANCE " + ranking)))
        .doesNotContain("NearestSearch");
  }

  @Test
  void aDataFrameIsJoinedAndCached() {
    Dataset<Row> queries = session.spark.table("q");
    Dataset<Row> items = session.spark.table("d");
    Supplier<Dataset<Row>> join =
        () ->
            queries.nearestByJoin(
                items,
                org.apache.spark.sql.functions.call_function(
                    FUNCTIONS.get(0), queries.col("v"), items.col("v")),
                2,
                "exact",
                "similarity");
    assertAsStock(join, true);
    Dataset<Row> cached = join.get().cache();
    assertThat(plan(cached.select(items.col("id")))).contains("InMemoryTableScan");
    assertThat(cached.count()).isEqualTo(12);
    cached.unpersist(true);
    assertThat(plan(cached.select(items.col("id")))).doesNotContain("InMemoryTableScan");
  }

  @ParameterizedTest
  @CsvSource({
    "q, d, 10m, BROADCAST_QUERIES",
    "d, q, 10m, BROADCAST_ITEMS",
    "q, d, -1, SHUFFLE_QUERIES",
    "d, q, -1, SHUFFLE_QUERIES"
  })
  void theSmallerSideIsBroadcastAndEitherMayTurnOutEmpty(
      String left, String right, String threshold, String replication) {
    session.spark.conf().set(THRESHOLD, threshold);
    String side = "(SELECT * FROM %s DISTRIBUTE BY id)";
    String query =
        "SELECT a.id, b.id FROM %s a LEFT JOIN %s b EXACT NEAREST 2 BY DISTANCE vector_l2_distance(a.v, b.v)";
    assertThat(plan(session.sql(query.formatted(left, right)))).contains(replication);
    assertAsStock(() -> session.sql(query.formatted(left, right)), true);
    String nothing = " WHERE rand() > id + 1";
    List<Row> unmatched =
        session.run(query.formatted(left, side.formatted(right + nothing))).rows();
    assertThat(unmatched).hasSize(left.equals("q") ? 6 : 40).allMatch(row -> row.isNullAt(1));
    assertThat(session.run(query.formatted(side.formatted(left + nothing), right)).rows())
        .isEmpty();
  }

  @Test
  void unequalLengthsGiveSparksError() {
    session.sql("SELECT id, if(id = 30, slice(v, 1, 3), v) v FROM d").createOrReplaceTempView("e");
    assertThatThrownBy(
            () ->
                session.run(
                    "SELECT * FROM q JOIN e EXACT NEAREST 1 BY DISTANCE vector_l2_distance(e.v, q.v)"))
        .hasMessageContaining("VECTOR_DIMENSION_MISMATCH")
        .hasMessageContaining("got 3 and 4");
  }

  @Test
  void aTextIsEmbeddedOnceThoughItsScoreIsSelected() throws IOException {
    String score =
        "vector_cosine_similarity(embed_text('%1$s', string(q.id)), embed_text('%1$s', string(d.id)))"
            .formatted(Encoders.folder("bert"));
    ScoringSession.QueryResult result =
        session.run(
            "SELECT %1$s FROM q JOIN d EXACT NEAREST 1 BY SIMILARITY %1$s WHERE %1$s > 0"
                .formatted(score));
    assertThat(result.rows()).hasSize(6).allMatch(row -> row.getFloat(0) > 0.9999);
    assertThat(result.rowsScored()).isEqualTo(6 + 40);
  }

  @ParameterizedTest
  @CsvSource({"' Cosine ', 0, SIMILARITY", "inner_product, 1, SIMILARITY", "L2, 2, DISTANCE"})
  void theTableFunctionScoresAsSparkDoes(String metric, int function, String direction) {
    Random random = new Random(function);
    table("q", RandomVectors.SPECIAL_VALUES.make(random, 60, 21));
    table("d", RandomVectors.SPECIAL_VALUES.make(random, 60, 21));
    String score = FUNCTIONS.get(function) + "(q.v, d.v)";
    assertThat(
            sorted(
                session
                    .run(
                        "SELECT query.id, score FROM nearest_join(TABLE(q), TABLE(d), 'v', 'V', 20, '"
                            + metric
                            + "', 'left')")
                    .rows()))
        .isEqualTo(
            stock(
                () ->
                    session.sql(
                        "SELECT q.id, %s FROM q LEFT JOIN d EXACT NEAREST 20 BY %s %1$s"
                            .formatted(score, direction))));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      quoteCharacter = '"',
      value = {
        "TABLE(q), TABLE(d), 'v', 'v', 1; by position",
        "'q', TABLE(d), 'v', 'v', 1, 'l2'; its queries as TABLE(name)",
        "TABLE(q), TABLE(d), 'v', 'w', 1, 'l2'; named 'w', and its items have [id, v]",
        "TABLE(q), TABLE(d), 'id', 'v', 1, 'l2'; 'id' is int",
        "TABLE(q), TABLE(d), 1, 'v', 1, 'l2'; in quotes",
        "TABLE(q), TABLE(d), 'v', 'v', 0, 'l2'; from 1 to 100000, not 0",
        "TABLE(q), TABLE(d), 'v', 'v', 1.5, 'l2'; a whole number",
        "TABLE(q), TABLE(d), 'v', 'v', 1, 'dot'; [cosine, inner_product, l2], not 'dot'",
        "TABLE(q), TABLE(d), 'v', 'v', 1, 'l2', 'full'; [inner, left]",
      })
  void theTableFunctionSaysWhatIsWrong(String arguments, String why) {
    assertThatThrownBy(() -> session.sql("SELECT * FROM nearest_join(" + arguments + ")"))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(why);
  }

  @Test
  void theTableFunctionMayStandInAJoinCondition() {
    String near = "SELECT item.id FROM nearest_join(TABLE(q), TABLE(q), 'v', 'v', 1, 'l2')";
    assertThat(session.value("SELECT count(*) FROM d JOIN q ON d.id IN (" + near + ")"))
        .isEqualTo(36L);
  }

  @Test
  void aJoinBelowIsStillPlannedAnewWithRealSizes() {
    session.spark.conf().set(THRESHOLD, "10k");
    Dataset<Row> frame =
        session.sql(
            """
      SELECT id FROM (SELECT array(float(id), 0F, 0F, 0F) v FROM range(9000) JOIN (SELECT id FROM range(9000) WHERE id % 900 = 1) USING (id)) big
      JOIN d EXACT NEAREST 1 BY DISTANCE vector_l2_distance(big.v, d.v)""");
    assertThat(plan(frame)).contains("BROADCAST_ITEMS").doesNotContain("BroadcastHashJoin");
    assertThat(frame.collectAsList()).hasSize(10);
    assertThat(plan(frame)).contains("BroadcastHashJoin");
  }

  @Test
  void aSmallV2SourceIsBroadcast(@TempDir Path folder) {
    String path = folder.resolve("t").toString();
    session.spark.table("q").write().parquet(path);
    session.with(
        "spark.sql.sources.useV1SourceList",
        "",
        () -> {
          session.spark.read().parquet(path).createOrReplaceTempView("t");
          Dataset<Row> frame =
              session.sql("SELECT * FROM nearest_join(TABLE(t), TABLE(t), 'v', 'v', 2, 'l2')");
          assertThat(plan(frame)).contains("BatchScan", "BROADCAST_ITEMS");
          assertThat(frame.collectAsList()).hasSize(12);
        });
  }

  @Test
  void computedVectorsAreNotBroadcastOnTheirEstimate(@TempDir Path folder) {
    Dataset<Row> computed = session.sql("SELECT array_repeat(float(id), 100) v FROM range(2000)");
    computed.write().parquet(folder.resolve("t").toString());
    Dataset<Row> stored = session.spark.read().parquet(folder.resolve("t").toString());
    Function<Dataset<Row>, String> selfJoin =
        table -> {
          table.createOrReplaceTempView("t");
          return plan(
              session.sql("SELECT * FROM nearest_join(TABLE(t), TABLE(t), 'v', 'v', 1, 'l2')"));
        };

    assertThat(selfJoin.apply(stored)).contains("BROADCAST_ITEMS");
    for (Dataset<Row> table :
        List.of(computed, stored.union(computed), computed.localCheckpoint())) {
      assertThat(selfJoin.apply(table)).contains("SHUFFLE_QUERIES");
    }
    assertThat(selfJoin.apply(computed.cache())).contains("SHUFFLE_QUERIES");
    assertThat(computed.count()).isEqualTo(2000);
    assertThat(selfJoin.apply(computed)).contains("BROADCAST_ITEMS");
    computed.unpersist(true);
  }

  @Test
  void aFailureAmongShuffledQueriesKeepsItsOwnError() {
    session.spark.conf().set(THRESHOLD, "-1");
    String queries = "SELECT array(float(1 / id)) v FROM range(2)";
    session.with(
        "spark.sql.adaptive.enabled",
        "false",
        () ->
            assertThatThrownBy(
                    () ->
                        session.run(
                            "SELECT * FROM nearest_join(TABLE("
                                + queries
                                + "), TABLE(d), 'v', 'v', 1, 'l2')"))
                .hasMessageStartingWith("[DIVIDE_BY_ZERO]"));
  }
}
