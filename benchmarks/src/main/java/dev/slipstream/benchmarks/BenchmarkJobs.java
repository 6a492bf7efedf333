package dev.slipstream.benchmarks;

import dev.slipstream.harness.Tpch;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** The timed jobs, by name. Each returns a digest of its result. */
final class BenchmarkJobs {
  static final String LARGE_BLOCKS = "large-blocks";
  static final String SMALL_BLOCKS = "small-blocks";
  static final String SQL_ROWS = "sql-rows";
  static final List<String> SHUFFLES = List.of(LARGE_BLOCKS, SMALL_BLOCKS, SQL_ROWS);
  static final String LINEITEM = "repartition-lineitem";
  static final String TERASORT = "terasort";
  static final String TINY = "tiny";
  static final String WIDE = "1000x2500";
  static final String FAT_MAPS = "fat-maps";
  static final List<String> TPCH = IntStream.rangeClosed(1, 22).mapToObj(n -> "q" + n).toList();

  /** Marks a job that does the same work with no shuffle, and has the same digest. */
  static final String NO_SHUFFLE = "/no-shuffle";

  /** Marks a job with ten times the data: in larger maps, or for small blocks, in more maps. */
  static final String TENFOLD = "-tenfold";

  private BenchmarkJobs() {}

  /** At another {@code scale}, a job has more or fewer maps of the same size. */
  static String run(SparkSession spark, String name, double scale) throws IOException {
    boolean shuffle = !name.endsWith(NO_SHUFFLE);
    int fold = name.contains(TENFOLD) ? 10 : 1;
    IntUnaryOperator maps = usual -> (int) Math.max(2, Math.round(usual * scale));
    return switch (name.replace(NO_SHUFFLE, "").replace(TENFOLD, "")) {
      case LARGE_BLOCKS ->
          randomValues(
              spark, maps.applyAsInt(16), maps.applyAsInt(16), fold * 32 * 1024, 1024, shuffle);
      case SMALL_BLOCKS ->
          randomValues(spark, maps.applyAsInt(fold * 200), 200, 4000, 100, shuffle);
      case SQL_ROWS -> sqlRows(spark, maps.applyAsInt(16), fold * 625_000L, shuffle);
      case TERASORT -> TeraSort.run(spark, maps.applyAsInt(32), shuffle);
      case TINY -> randomValues(spark, 2, 2, 100, 100, shuffle);
      case WIDE -> randomValues(spark, maps.applyAsInt(1000), 2500, 5000, 20, shuffle);
      case FAT_MAPS -> randomValues(spark, maps.applyAsInt(4), 10_000, 512 * 1024, 1024, shuffle);
      case LINEITEM -> ResultDigest.of(byKey(spark.table("lineitem"), "l_partkey"));
      default -> ResultDigest.of(spark.sql(Tpch.query(name)).collectAsList());
    };
  }

  private static String randomValues(
      SparkSession spark,
      int maps,
      int reducers,
      int recordsPerMap,
      int valueBytes,
      boolean shuffle) {
    JavaPairRDD<Long, byte[]> records =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.range(0, maps).boxed().toList(), maps)
            .flatMapToPair(
                map -> {
                  SplittableRandom random = new SplittableRandom(map);
                  return Stream.generate(
                          () -> {
                            byte[] value = new byte[valueBytes];
                            random.nextBytes(value);
                            return new Tuple2<>(random.nextLong(), value);
                          })
                      .limit(recordsPerMap)
                      .iterator();
                });
    return ResultDigest.of(shuffle ? records.partitionBy(new HashPartitioner(reducers)) : records);
  }

  private static String sqlRows(SparkSession spark, int maps, long rowsPerMap, boolean shuffle) {
    Dataset<Row> rows =
        spark
            .range(0, maps * rowsPerMap, 1, maps)
            .selectExpr(
                "pmod(xxhash64(id), 1000000) AS key",
                "id",
                "id * 0.25d AS amount",
                "cast(id % 1000 AS int) AS category",
                "concat('customer-', id % 100000) AS name");
    return ResultDigest.of(shuffle ? byKey(rows, "key") : rows);
  }

  private static Dataset<Row> byKey(Dataset<Row> rows, String key) {
    return rows.repartition(200, rows.col(key));
  }
}
