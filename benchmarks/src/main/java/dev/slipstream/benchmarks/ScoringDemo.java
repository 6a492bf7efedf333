package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import scala.jdk.javaapi.CollectionConverters;

/** The Spark application that scores an exported classifier, given its folder, and says where. */
public final class ScoringDemo {
  private static final String QUERY =
      "SELECT onnx_predict(:model, inputs.X) AS answer, outputs.output_label FROM cases";
  private static final int ROWS_SHOWN = 3;

  private ScoringDemo() {}

  public static void main(String[] arguments) throws IOException {
    Path export = Path.of(arguments[0]);
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      spark.read().json(export.resolve("cases.json").toString()).createOrReplaceTempView("cases");
      System.out.println(QUERY);
      Dataset<Row> scored =
          spark.sql(
              QUERY, Map.<String, Object>of("model", export.resolve("model.onnx").toString()));
      List<Row> rows = scored.collectAsList();
      rows.stream().limit(ROWS_SHOWN).forEach(row -> System.out.println(row.getStruct(0).json()));
      for (Row row : rows) {
        if (row.getStruct(0).getLong(0) != row.getLong(1)) {
          throw new IllegalStateException("scikit-learn gives another label: " + row);
        }
      }
      System.out.println("All " + rows.size() + " labels are scikit-learn's own. Where it ran:");
      printWhereItRan(scored.queryExecution().executedPlan());
    }
  }

  /** Prints what the SQL tab would show. */
  private static void printWhereItRan(SparkPlan plan) {
    CollectionConverters.asJava(plan.metrics()).values().stream()
        .filter(metric -> metric.value() > 0)
        .map(ScoringDemo::describe)
        .filter(line -> line.startsWith("rows on the "))
        .sorted()
        .forEach(line -> System.out.println("  " + line));
    CollectionConverters.asJava(plan.children()).forEach(ScoringDemo::printWhereItRan);
  }

  private static String describe(SQLMetric metric) {
    return metric.name().getOrElse(() -> "") + " (" + metric.value() + ")";
  }
}
