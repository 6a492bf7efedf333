package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/**
 * The Spark application that times {@code embed_text} and {@code rerank_text}, and then writes
 * their answers: {@code FOLDER WARM_UPS RUNS}. It mirrors {@code embedding.py}.
 */
public final class EmbeddingTimer {
  static final List<String> FUNCTIONS = List.of("embed_text", "rerank_text");

  private EmbeddingTimer() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      System.out.println("Spark " + spark.version());
      Dataset<Row> table = spark.read().parquet(folder.resolve("texts").toString());
      for (String function : FUNCTIONS) {
        Column scores =
            function.equals("embed_text")
                ? functions.call_function(
                    function, model(folder, "all-MiniLM-L6-v2"), table.col("body"))
                : functions.array(
                    functions.call_function(
                        function,
                        model(folder, "ms-marco-MiniLM-L6-v2"),
                        table.col("query"),
                        table.col("body")));
        Dataset<Row> scored = table.select(table.col("id"), scores.as("scores"));
        ScoringTimer.time(
            "defaults",
            function,
            scored,
            Integer.parseInt(arguments[1]),
            Integer.parseInt(arguments[2]));
        scored.write().parquet(folder.resolve("slipstream-" + function).toString());
      }
    }
  }

  private static Column model(Path folder, String name) {
    return functions.lit(folder.resolve("models").resolve(name).toString());
  }
}
