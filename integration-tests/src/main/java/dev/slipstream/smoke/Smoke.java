package dev.slipstream.smoke;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/**
 * A short tour of both halves. Each job prints the facts {@code rows} and {@code expected}, as
 * {@code RunJobs} does. The argument {@code models=FOLDER} adds a model and an encoder from the
 * tests' resources, {@code parquet=FOLDER} that model over a Parquet file and a shuffle, {@code
 * cases=FILE} runs the statements of that file, {@code nearest} compares joins, and {@code
 * then=COMMAND} runs a command on the live UI's address.
 */
public final class Smoke {
  private static final int ROWS = 200_000;
  private static final int KEYS = 1000;

  private Smoke() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      spark.conf().set("spark.sql.shuffle.partitions", "8");
      spark.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
      fact("spark", "version", spark.version() + " on Java " + Runtime.version().feature());
      rdd(JavaSparkContext.fromSparkContext(spark.sparkContext()));
      sql(spark);
      for (String argument : arguments) {
        String value = argument.substring(argument.indexOf('=') + 1);
        if (argument.startsWith("models=")) {
          model(spark, value + "/models/linear-regression/model.onnx");
          encoder(spark, value + "/encoders/bert");
          nearest(spark);
        } else if (argument.startsWith("parquet=")) {
          parquet(spark, value + "/models/linear-regression/model.onnx");
        } else if (argument.equals("nearest")) {
          result("nearest", NearestSmoke.wrongJoins(spark), List.of());
        } else if (argument.startsWith("cases=")) {
          result("cases", wrongCases(spark, Path.of(value)), List.of());
        } else {
          String address = spark.sparkContext().uiWebUrl().get();
          fact(
              "then",
              "status",
              new ProcessBuilder("bash", value, address).inheritIO().start().waitFor());
        }
      }
    }
  }

  private static void fact(String job, String name, Object value) {
    System.out.println(String.join("\t", "fact", job, name, value.toString()));
  }

  private static void result(String job, Object rows, Object expected) {
    fact(job, "rows", rows);
    fact(job, "expected", expected);
  }

  private static void rdd(JavaSparkContext spark) {
    List<Integer> numbers = IntStream.range(0, ROWS / 4).boxed().toList();
    JavaPairRDD<Integer, Long> pairs =
        spark
            .parallelize(numbers, 6)
            .mapToPair(number -> new Tuple2<>(number % KEYS, (long) number));
    List<Long> sums = pairs.reduceByKey(Long::sum, 4).sortByKey().values().collect();
    Map<Integer, Long> expected = new TreeMap<>();
    numbers.forEach(number -> expected.merge(number % KEYS, (long) number, Long::sum));
    result("combine", List.copyOf(sums).hashCode(), List.copyOf(expected.values()).hashCode());
    result(
        "plain",
        pairs.repartition(5).map(pair -> pair._1() * pair._2()).reduce(Long::sum),
        numbers.stream().mapToLong(number -> (long) number % KEYS * number).sum());
  }

  private static void sql(SparkSession spark) {
    Row row =
        spark
            .sql(
                """
                SELECT count(*), sum(a.id), count(DISTINCT a.text)
                FROM (SELECT id, sha1(CAST(id %% %d AS string)) AS text FROM range(0, %d, 1, 6)) a
                JOIN (SELECT id * 2 AS id FROM range(0, %d, 1, 4)) b ON a.id = b.id
                """
                    .formatted(KEYS, ROWS, ROWS))
            .first();
    long half = ROWS / 2;
    result("join", row.mkString(","), half + "," + half * (half - 1) + "," + KEYS / 2);
  }

  /** The first recorded case of the linear regression, in a form that Spark cannot fold. */
  private static String countRightPredictions(String path, String table) {
    String features =
        "array(-0.27548108 + id % 1, 1.1390533, 1.7642496, 0.007560395, 0.2947395, -0.16866228)";
    return "SELECT count_if(abs(onnx_predict('%s', %s) - 0.10908227) < 1e-5) FROM (SELECT /*+ REPARTITION(4) */ id FROM %s)"
        .formatted(path, features, table);
  }

  private static void model(SparkSession spark, String path) {
    result("model", spark.sql(countRightPredictions(path, "range(5000)")).first().get(0), 5000);
  }

  private static void parquet(SparkSession spark, String path) {
    String folder = Path.of("numbers").toAbsolutePath().toString();
    spark.range(0, ROWS, 1, 4).write().parquet(folder);
    spark.read().parquet(folder).createOrReplaceTempView("numbers");
    Dataset<Row> query = spark.sql(countRightPredictions(path, "numbers WHERE id % 4 = 1"));
    result("parquet", query.collectAsList().get(0).get(0), ROWS / 4);
    String plans = query.queryExecution().executedPlan().toString();
    fact("parquet", "plan", plans.split("Initial Plan", -1)[0].replaceAll("\\s+", " "));
  }

  /** The first recorded text, with white space that is stripped. */
  private static void encoder(SparkSession spark, String path) {
    String call = "embed_text('%s', 'A cat sleeps.' || space(int(id)))".formatted(path);
    Row row =
        spark
            .sql(
                "SELECT count_if(abs(%s[0] - 0.0227752) < 1e-4) FROM range(0, 20, 1, 1)"
                    .formatted(call))
            .first();
    result("encoder", row.get(0), 20);
  }

  private static void nearest(SparkSession spark) {
    String line = "TABLE(SELECT id, array(float(id)) v FROM range(0, 2000, 1, 2))";
    String query =
        "SELECT count_if(query.id = item.id) FROM nearest_join(%1$s, %1$s, 'v', 'v', 3, 'l2')";
    result("nearest_join", spark.sql(query.formatted(line)).first().get(0), 2000);
  }

  private static List<String> wrongCases(SparkSession spark, Path file) throws IOException {
    List<String> wrong = new ArrayList<>();
    for (String line : Files.readAllLines(file)) {
      if (line.startsWith("#")) {
        continue;
      }
      String expected = line.substring(0, line.indexOf('\t'));
      String statement =
          line.substring(expected.length()).replace("$DATA", file.resolveSibling("").toString());
      String actual = firstCellOrError(spark, statement);
      boolean isRight =
          expected.startsWith("!")
              ? actual.startsWith("!") && Stream.of(expected.split("!")).allMatch(actual::contains)
              : actual.equals(expected) || (expected.equals("-") && !actual.startsWith("!"));
      if (!isRight) {
        wrong.add("not " + expected + " but " + actual.lines().findFirst().orElse(""));
      }
    }
    return wrong;
  }

  private static String firstCellOrError(SparkSession spark, String statement) {
    try {
      List<Row> rows = spark.sql(statement).collectAsList();
      return rows.isEmpty() ? "" : String.valueOf(rows.get(0).get(0));
    } catch (Exception e) {
      return "!" + e.getMessage();
    }
  }
}
