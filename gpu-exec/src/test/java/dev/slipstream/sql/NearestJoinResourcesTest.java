package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.search.SearchListener.SearchCount;
import dev.slipstream.sql.nearest.exec.NearestSearchExec;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.execution.SparkPlan;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a nearest-neighbour join does with little memory, with a GPU, and when it is killed. */
class NearestJoinResourcesTest {
  /** Points on a line, of which row {@code id} is at {@code id + offset}. */
  private static void line(
      ScoringSession session, String name, int rows, double offset, int padding, int partitions) {
    session
        .sql(
            "SELECT id, array(float(id + %s), 0F) v, repeat(string(id %% 10), %d) wide FROM range(0, %d, 1, %d)"
                .formatted(offset, padding, rows, partitions))
        .createOrReplaceTempView(name);
  }

  @ParameterizedTest
  @CsvSource({"3000, 4000, true", "4000, 3000, false"})
  void sidesLargerThanTheTasksMemoryAreSearchedInBlocks(int queries, int items, boolean adaptive) {
    Map<String, Object> tight =
        Map.of("spark.memory.fraction", 0.01, "spark.buffer.pageSize", "256k");
    try (ScoringSession session = new ScoringSession(GpuMode.OFF, tight)) {
      session.spark.conf().set("spark.sql.adaptive.enabled", adaptive);
      line(session, "q", queries, 0.25, 8000, 2);
      line(session, "d", items, 0, 8000, 2);
      String query =
          """
          SELECT count(*), count(DISTINCT q.id, d.id), count_if(d.id - least(q.id, %d) IN (0, 1)
            AND q.wide = repeat(string(q.id %% 10), 8000) AND d.wide = repeat(string(d.id %% 10), 8000))
          FROM q JOIN d EXACT NEAREST 2 BY DISTANCE vector_l2_distance(q.v, d.v)"""
              .formatted(items - 2);
      assertThat(session.sql(query).queryExecution().executedPlan().toString())
          .contains("SHUFFLE_QUERIES");
      assertThat(session.run(query).rows().get(0).mkString(" "))
          .isEqualTo("%1$d %1$d %1$d".formatted(2 * queries));
    }
  }

  @Test
  void broadcastItemsThatFillSeveralBlocksKeepTheirNumbers() {
    Map<String, Object> tight =
        Map.of("spark.memory.fraction", 0.0001, "spark.buffer.pageSize", "16k");
    try (ScoringSession session = new ScoringSession(GpuMode.OFF, tight)) {
      // A thousand such items are two blocks, and the queries seem larger than they are.
      String vector = "array_repeat(float(id), 1000) v";
      session.sql("SELECT id, " + vector + " FROM range(1000)").createOrReplaceTempView("d");
      session
          .sql(
              "SELECT id, " + vector + " FROM range(0, 5000, 1, 1) WHERE id % 99 = 0 AND id < 1000")
          .createOrReplaceTempView("q");
      String query =
          "SELECT q.id, d.id FROM q JOIN d EXACT NEAREST 1 BY DISTANCE vector_l2_distance(q.v, d.v)";
      assertThat(session.sql(query).queryExecution().executedPlan().toString())
          .contains("BROADCAST_ITEMS");
      assertThat(session.run(query).rows())
          .hasSize(11)
          .allMatch(row -> row.get(0).equals(row.get(1)));
    }
  }

  @Test
  @ExtendWith(TestGpu.class)
  void theMetricsSayThatTheGpuScoredThePairs() {
    try (ScoringSession session = new ScoringSession(GpuMode.REQUIRED)) {
      line(session, "q", 1000, 0.25, 0, 1);
      line(session, "d", 500, 0, 0, 1);
      ScoringSession.QueryResult result =
          session.run(
              "SELECT count_if(item.id = least(query.id, 499)) FROM nearest_join(TABLE(q), TABLE(d), 'v', 'v', 1, 'l2')");
      assertThat(result.rows().get(0).getLong(0)).isEqualTo(1000);
      assertThat(result.count(SearchCount.GPU_PAIRS)).isEqualTo(1000 * 500);
      assertThat(result.count(SearchCount.EXACT_PAIRS)).isBetween(1000L, 50_000L);
    }
  }

  @Test
  @Timeout(120)
  void aKilledTaskStopsEvenIfItsThreadIsNotInterrupted() throws InterruptedException {
    try (ScoringSession session =
        new ScoringSession(GpuMode.OFF, Map.of("spark.sql.execution.interruptOnCancel", false))) {
      // Equal vectors defeat the bound, so one pair of blocks would take hours.
      session
          .sql("SELECT id, array(1F + id * 0) v FROM range(0, 400000, 1, 1)")
          .selectExpr("id", "cast(v AS array<float>) v")
          .createOrReplaceTempView("t");
      CompletableFuture<Object> job =
          CompletableFuture.supplyAsync(
              () ->
                  session.value(
                      "SELECT count(*) FROM nearest_join(TABLE(t), TABLE(t), 'v', 'v', 1, 'cosine')"));
      while (!isRunning("dev.slipstream.search.ExactRanker")) {
        Thread.sleep(50);
      }
      session.spark.sparkContext().cancelAllJobs();
      while (isRunning("org.apache.spark.executor.Executor$TaskRunner")) {
        Thread.sleep(50);
      }
      assertThatThrownBy(job::join).hasMessageContaining("cancelled");
    }
  }

  private static boolean isRunning(String className) {
    return Thread.getAllStackTraces().values().stream()
        .flatMap(Arrays::stream)
        .anyMatch(frame -> frame.getClassName().equals(className));
  }

  @ParameterizedTest
  @CsvSource({"3, 4", "4000, 1"})
  void shuffledQueriesAreGroupedByTheirRealSizeToKeepEveryCoreBusy(
      int queries, int itemPartitions) {
    try (ScoringSession session =
        new ScoringSession(GpuMode.OFF, Map.of("spark.sql.shuffle.partitions", 7))) {
      // Both sides have the same estimate, and the padding does not compress.
      String side =
          "TABLE(SELECT id, array(float(id)) v, transform(sequence(1, 200), i -> xxhash64(id, i)) wide FROM range(0, 4000, 1, %d) WHERE id %% 4000 < %d)";
      Dataset<Row> joined =
          session.sql(
              "SELECT query.id, item.id, query.wide FROM nearest_join(%s, %s, 'v', 'v', 1, 'l2')"
                  .formatted(side.formatted(1, queries), side.formatted(itemPartitions, 4000)));
      assertThat(joined.collectAsList())
          .hasSize(queries)
          .allMatch(row -> row.get(0).equals(row.get(1)));
      SparkPlan search =
          ScoringSession.operatorsOf(joined).stream()
              .filter(NearestSearchExec.class::isInstance)
              .findFirst()
              .orElseThrow();
      assertThat(search.execute().getNumPartitions()).isEqualTo(4);
    }
  }
}
