package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.onnx.ModelWriter;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A call works wherever an expression does, and is batched where the manual says. */
class QueryShapesTest {
  private static final String F = "@linear-regression(x)";
  private static ScoringSession session;

  /**
   * Table t has good rows. In u every tenth is too short, and some are null. Column y is the
   * answer, from a row at a time.
   */
  @BeforeAll
  static void start() {
    session = new ScoringSession(GpuMode.OFF);
    session.spark.conf().set(GpuSettings.BATCH_ROWS, "64");
    String rows =
        "SELECT id, array(id / 100, sin(id), 1, 2, 3, cos(id)) x FROM range(0, 300, 1, 2)";
    session
        .sql("SELECT *, transform(array(x), x -> " + F + ")[0] y FROM (" + rows + ")")
        .localCheckpoint()
        .createOrReplaceTempView("t");
    session
        .sql(
            "SELECT id, CASE id % 10 WHEN 0 THEN slice(x, 1, 2) WHEN 1 THEN NULL ELSE x END x, if(id % 10 = 1, NULL, y) y FROM t")
        .localCheckpoint()
        .createOrReplaceTempView("u");
  }

  @AfterAll
  static void stop() {
    session.close();
  }

  private static List<String> rounded(List<Row> rows) {
    return rows.stream().map(row -> row.mkString(",")).sorted().toList();
  }

  /**
   * In the query, F is the call. With the known answer y in its place, the rows must be the same.
   */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "300 | SELECT id, F FROM t",
        "300 | SELECT F, F + 1, abs(F) FROM t",
        "300 | SELECT id FROM t WHERE F > 0",
        "300 | SELECT id, F FROM t WHERE F > 0 AND F < 2",
        "300 | SELECT s FROM (SELECT F AS s FROM t) WHERE s > 0",
        "300 | SELECT CASE WHEN id > 7 THEN F END, F FROM t",
        "300 | SELECT CASE WHEN F > 0 THEN F ELSE -F END FROM t",
        "300 | SELECT id % 3, max(F), min(F), count(DISTINCT F > 0) FROM t GROUP BY 1",
        "300 | SELECT F > 0, count(*) FROM t GROUP BY 1",
        "300 | SELECT id, F AS s FROM t ORDER BY s LIMIT 5",
        "300 | SELECT id, rank() OVER (ORDER BY F) FROM t",
        "300 | SELECT count(*) FROM t WHERE y >= (SELECT max(F) FROM t) - 0.5",
        "240 | SELECT id, CASE WHEN size(x) = 6 THEN F ELSE -1 END FROM u",
        "240 | SELECT id, CASE WHEN size(x) < 6 THEN 0 WHEN id < 0 THEN 1 ELSE F END FROM u",
        "240 | SELECT id, coalesce(if(size(x) = 2, 0, NULL), F), 1 FROM u",
        "240 | SELECT id FROM u WHERE size(x) = 6 AND F > 0",
        "240 | SELECT id FROM u WHERE size(x) = 2 OR F > 0",
        "240 | SELECT max(F) FILTER (WHERE size(x) = 6) FROM u",
        "240 | SELECT max(CASE WHEN size(x) = 6 THEN F END) FROM u",
        "0 | SELECT id, F FROM t WHERE id < 0",
        "0 | SELECT id, CASE WHEN rand(1) < 0.5 AND size(x) = 6 THEN F END FROM u",
        "300 | SELECT a.id, b.id FROM t a JOIN range(3) b ON F > b.id",
        "300 | SELECT a.id, F * b.id FROM range(3) b CROSS JOIN t a",
        "300 | SELECT a.id, F + b.id s FROM t a, range(3) b WHERE F + b.id > 1",
        "300 | SELECT b.id, max(F + b.id) FROM t a, range(3) b, range(2) c GROUP BY 1",
        "300 | SELECT a.id, b.id FROM t a, range(3) b ORDER BY F - b.id, a.id, b.id LIMIT 7",
        "300 | SELECT id, posexplode(array(F, 1)) FROM t",
        "240 | SELECT id, explode_outer(if(size(x) = 6, array(F), NULL)) FROM u",
        "300 | SELECT b.id, inline(array(struct(F + b.id))) FROM t a, range(3) b",
        "3 | SELECT a.id, F + b.id FROM u a JOIN range(297, 299) b ON a.id > b.id",
        "2 | SELECT F FROM u a LEFT ANTI JOIN range(298) b ON a.id <= b.id",
        "0 | SELECT F FROM u a LEFT SEMI JOIN (SELECT * FROM t WHERE id < 0) b",
        "300 | SELECT b.id, F + b.id FROM range(3) b LEFT JOIN t a",
        "300 | SELECT b.id, a.id FROM range(9) b LEFT JOIN t a ON F > b.id",
        "300 | SELECT a.id FROM t a LEFT SEMI JOIN range(3) b ON F > b.id",
        "300 | SELECT b.id, a.id FROM range(3) b JOIN t a EXACT NEAREST 1 BY DISTANCE abs(F - b.id) + a.id / 1e6",
        "300 | SELECT b.id, a.id FROM range(3) b LEFT JOIN t a EXACT NEAREST 1 BY DISTANCE abs(F - b.id) + a.id / 1e6",
        "3 | SELECT a.id, F + b.id FROM u a JOIN range(2, 5) b ON a.id = b.id",
        "4 | SELECT a.id, F + b.id FROM u a JOIN range(2, 4) b ON a.id BETWEEN b.id AND b.id + 1",
        "480 | SELECT a.id, if(size(x) + b.id > 5, F, 0) FROM u a, range(2) b",
      })
  void givesTheRowsOfTheKnownAnswers(int batchedRows, String query) {
    String exact = query.replaceAll("\\bF\\b", "round(double(F), 2)");
    ScoringSession.QueryResult result = session.run(exact.replaceAll("\\bF\\b", F));
    assertThat(rounded(result.rows()))
        .isEqualTo(rounded(session.run(exact.replaceAll("\\bF\\b", "y")).rows()));
    assertThat(result.rowsScored()).isEqualTo(batchedRows);
    assertThat(result.count(EngineMetrics.Stat.BATCHES))
        .isLessThanOrEqualTo(batchedRows > 300 ? 10 : 6);
  }

  @Test
  void aSortAboveACrossJoinLeavesNoCallOfTheSelectionBehind() {
    String query = "SELECT %s FROM t a, (SELECT * FROM t WHERE id < 3) b ORDER BY %s, a.id, b.id";
    ScoringSession.QueryResult result =
        session.run(
            query.formatted(
                "a.id, round(double(@linear-regression(b.x)), 2)",
                "round(double(@linear-regression(a.x)), 2)"));
    assertThat(result.rows())
        .isEqualTo(
            session
                .run(query.formatted("a.id, round(double(b.y), 2)", "round(double(a.y), 2)"))
                .rows());
    assertThat(result.rowsScored()).isBetween(303L, 2 * 303L);
  }

  @Test
  void aTableJoinedWithItselfIsScoredOnce() {
    assertThat(
            session
                .run("SELECT max(@linear-regression(a.x) + b.y) FROM t a JOIN t b ON a.id < b.id")
                .rowsScored())
        .isEqualTo(300);
  }

  @Test
  void eachSideOfACartesianProductIsScoredOnce() {
    String query =
        "SELECT count_if(@linear-regression(a.x) < @linear-regression(b.x)) FROM t a JOIN t b ON a.id <> b.id";
    session.with(
        "spark.sql.autoBroadcastJoinThreshold",
        "-1",
        () ->
            session.with(
                "spark.sql.adaptive.coalescePartitions.minPartitionSize",
                "1k",
                () -> {
                  ScoringSession.QueryResult result = session.run(query);
                  assertThat(result.rows().get(0).getLong(0)).isEqualTo(300 * 299 / 2);
                  assertThat(result.rowsScored()).isBetween(300L, 600L);
                }));
  }

  @Test
  void anOuterJoinsRowOfNullsStillReachesACallThatTakesNulls() {
    String query =
        "SELECT @linear-regression(coalesce(x, array_repeat(0D, 6))) + b.id FROM range(1) b LEFT JOIN (SELECT * FROM t WHERE id < 0) a";
    assertThat(session.value(query)).isNotNull();
  }

  @Test
  void worksAroundAggregatesAndOnConstants() {
    float expected = (Float) session.value("SELECT y FROM t WHERE id = 0");
    String zero = "array(0, 0, 1, 2, 3, 1.0)";
    for (String query :
        List.of(
            "SELECT @linear-regression(min(x)) FROM t",
            "SELECT " + F + " FROM VALUES (" + zero + ") v(x)",
            "VALUES (@linear-regression(" + zero + "))",
            "SELECT @linear-regression(" + zero + ")")) {
      assertThat((Float) session.value(query)).as(query).isCloseTo(expected, within(1e-5f));
    }
  }

  @Test
  void aLocalTableIsBatchedOnTheExecutors() {
    assertThat(
            session
                .run("SELECT " + F + " FROM VALUES (array(0, 0, 1, 2, 3, 1)), (NULL) v(x)")
                .rowsScored())
        .isOne();
  }

  @Test
  void modelsChainAndKeepTheOrderOfRows() {
    String chain = "@linear-regression(concat(@pca(x), @pca(x)))";
    ScoringSession.QueryResult result =
        session.run("SELECT id, " + chain + " - transform(array(x), x -> " + chain + ")[0] FROM t");
    assertThat(result.rows()).extracting(row -> row.getLong(0)).isSorted();
    assertThat(result.rows()).hasSize(300).allMatch(row -> Math.abs(row.getFloat(1)) < 1e-4);
    assertThat(result.rowsScored()).isEqualTo(600);
  }

  @Test
  void rowsOfDifferentLengthsDoNotShareABatch(@TempDir Path folder) throws IOException {
    ModelWriter negate = new ModelWriter(17);
    negate.output(
        negate.node("Neg", negate.input(ElementType.INT64, Shape.of(Shape.ANY, Shape.ANY))),
        ElementType.INT64);
    Path model = Files.write(folder.resolve("negate.onnx"), negate.bytes());
    String rows = "SELECT sequence(id, id + int(id / 4) % 3) x FROM range(0, 24, 1, 1)";
    ScoringSession.QueryResult result =
        session.run(
            "SELECT onnx_predict('" + model + "', x) = transform(x, v -> -v) FROM (" + rows + ")");
    assertThat(result.rows()).hasSize(24).allMatch(row -> row.getBoolean(0));
    assertThat(result.count(EngineMetrics.Stat.BATCHES)).isEqualTo(6);
  }

  @Test
  void aRowKeepsTheNameOfItsFile(@TempDir Path folder) {
    session
        .sql("SELECT id % 4 part, x FROM t")
        .write()
        .partitionBy("part")
        .mode("overwrite")
        .parquet(folder.toString());
    session.with(
        "spark.sql.files.minPartitionNum",
        "1",
        () ->
            assertThat(
                    session
                        .run(
                            "SELECT input_file_name(), part, "
                                + F
                                + " FROM parquet.`"
                                + folder
                                + "`")
                        .rows())
                .hasSize(300)
                .allMatch(row -> row.getString(0).contains("part=" + row.get(1))));
  }
}
