package dev.slipstream.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;

/**
 * The Spark application that times {@code onnx_predict}, and then writes its answers: {@code FOLDER
 * WARM_UPS RUNS}. It mirrors {@code scoring.py} and {@code trees.py}.
 */
public final class ScoringTimer {
  static final List<String> LAYOUTS = List.of("array", "columns");
  static final String NO_MODEL = "no model";

  private ScoringTimer() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    int warmUps = Integer.parseInt(arguments[1]);
    int runs = Integer.parseInt(arguments[2]);
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      System.out.println("Spark " + spark.version());
      for (String layout : LAYOUTS) {
        Dataset<Row> table = spark.read().parquet(folder.resolve(layout).toString());
        String columns = String.join(", ", table.drop("id").columns());
        String features = layout.equals("array") ? columns : "array(" + columns + ")";
        Column answer =
            functions.call_function(
                "onnx_predict",
                functions.lit(folder.resolve("model.onnx").toString()),
                functions.expr(features));
        // A classifier's answer is the probability of its second class.
        boolean classifies =
            table.select(answer).schema().fields()[0].dataType() instanceof StructType;
        Column scores =
            classifies ? functions.array(answer.getField("probabilities").getItem(1)) : answer;
        Dataset<Row> scored = table.select(table.col("id"), scores.as("scores"));
        time(NO_MODEL, layout, table, warmUps, runs);
        time("defaults", layout, scored, warmUps, runs);
        scored.write().parquet(folder.resolve("slipstream-" + layout).toString());
      }
    }
  }

  static void time(String job, String layout, Dataset<Row> frame, int warmUps, int runs) {
    for (int run = -warmUps; run < runs; run++) {
      long startNanos = System.nanoTime();
      frame.write().format("noop").mode("overwrite").save();
      double seconds = (System.nanoTime() - startNanos) / 1e9;
      if (run >= 0) {
        System.out.println(String.join("\t", JobTimer.RUN, job, layout, Double.toString(seconds)));
      }
    }
  }
}
