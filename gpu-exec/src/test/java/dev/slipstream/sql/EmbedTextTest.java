package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.text.Encoders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** The functions of text, through Spark. */
class EmbedTextTest {
  private static final int ROWS = 400;

  @TempDir Path scratch;

  /** Every fifteenth is null. */
  private static void addTexts(ScoringSession session) throws IOException {
    List<String> texts = new ArrayList<>(Encoders.texts());
    texts.add(null);
    List<Row> rows =
        IntStream.range(0, ROWS)
            .mapToObj(id -> RowFactory.create(id, texts.get(id % texts.size())))
            .toList();
    session
        .spark
        .createDataFrame(rows, StructType.fromDDL("id int, body string"))
        .coalesce(2)
        .createOrReplaceTempView("docs");
  }

  private static float[] floats(Row row, int field) {
    List<Float> values = row.getList(field);
    float[] floats = new float[values.size()];
    IntStream.range(0, floats.length).forEach(i -> floats[i] = values.get(i));
    return floats;
  }

  private static ScoringSession.QueryResult checkRows(
      ScoringSession session, String path, String name, double error) throws IOException {
    ScoringSession.QueryResult result =
        session.run("SELECT id, embed_text('" + path + "', body) FROM docs");
    float[][] expected = Encoders.expected(name);
    assertThat(result.rows())
        .extracting(row -> row.getInt(0))
        .isEqualTo(IntStream.range(0, ROWS).boxed().toList());
    for (Row row : result.rows()) {
      int text = row.getInt(0) % (expected.length + 1);
      assertThat(row.isNullAt(1)).isEqualTo(text == expected.length);
      if (text < expected.length) {
        assertThat(Encoders.error(floats(row, 1), expected[text]))
            .as("text %d", text)
            .isLessThan(error);
      }
    }
    assertThat(result.rowsScored()).isEqualTo(ROWS - ROWS / (expected.length + 1));
    return result;
  }

  @Test
  void onTheCpu() throws IOException {
    try (ScoringSession session = new ScoringSession(GpuMode.OFF)) {
      addTexts(session);
      Path folder = Encoders.copy("bert-dynamo", scratch.resolve("my model"));
      checkRows(session, " " + folder.toUri() + " ", "bert-dynamo", 1e-4);

      String call = "embed_text('" + folder + "', ";
      assertThat(
              session
                  .sql("SELECT " + call + "body) FROM docs")
                  .schema()
                  .fields()[0]
                  .dataType()
                  .simpleString())
          .isEqualTo("array<float>");
      assertThat(session.value("SELECT " + call + "null)")).isNull();
      assertThat(session.value("SELECT size(" + call + "string(X'ff00eda080')))")).isEqualTo(16);
      assertThat(
              session
                  .run("SELECT " + call + "body) FROM docs WHERE rand() < 2 LIMIT 1")
                  .rowsScored())
          .isLessThanOrEqualTo(32);

      // The same weights with another pooling are another model.
      Files.writeString(folder.resolve("1_Pooling/config.json"), "{\"pooling_mode\": \"cls\"}");
      Row changed = session.run("SELECT " + call + "body) FROM docs WHERE id = 0").rows().get(0);
      assertThat(Encoders.error(floats(changed, 0), Encoders.expected("bert-dynamo")[0]))
          .isGreaterThan(0.01);

      for (String within : List.of("/onnx", "/onnx/", "/onnx/model.onnx")) {
        assertThat(
                session.value(
                    "SELECT " + call + "'a') = embed_text('" + folder + within + "', 'a')"))
            .isEqualTo(true);
      }
      Row asked =
          session
              .run("SELECT " + call + "body, Pooling => ' MEAN') FROM docs WHERE id = 0")
              .rows()
              .get(0);
      assertThat(Encoders.error(floats(asked, 0), Encoders.expected("bert-dynamo")[0]))
          .isLessThan(1e-4);

      assertRefused(
          session, call + "body, pooling => 'own')", "pooling must be one of 'cls', 'max'");
      assertRefused(session, call + "id)", "must be a string, not int");
      assertRefused(session, "embed_text(body, body)", "constant path");
      assertRefused(session, "embed_text(body)", "a model's folder and a text");
      assertRefused(session, "embed_text('" + scratch + "/none', body)", "/none does not exist");
      assertRefused(
          session, "embed_text('" + folder + "/tokenizer.json', body)", "name the folder");
      Files.delete(folder.resolve("onnx/model.onnx.data"));
      assertRefused(session, call + "body)", "model.onnx.data");
      Files.writeString(folder.resolve("onnx/model.onnx"), "version https://git-lfs");
      assertRefused(session, call + "body)", "onnx/model.onnx: the 23 bytes are not an ONNX model");
      Files.delete(folder.resolve("modules.json"));
      Files.createSymbolicLink(folder.resolve("modules.json"), scratch.resolve("gone"));
      assertRefused(session, call + "body)", "modules.json");
    }
  }

  @Test
  void reranksAndClassifies() throws IOException {
    try (ScoringSession session = new ScoringSession(GpuMode.OFF)) {
      addTexts(session);
      String rerank = "rerank_text('" + Encoders.folder("cross-encoder") + "', ";
      String classify = "classify_text('" + Encoders.folder("classifier") + "', ";
      String query =
          "SELECT "
              + rerank
              + "'A cat sleeps.', body), "
              + classify
              + "body) FROM docs WHERE id < 15";
      assertThat(session.sql(query).schema().fields()[1].dataType().catalogString())
          .isEqualTo("struct<label:string,score:float,scores:map<string,float>>");
      List<Row> rows = session.run(query).rows();
      assertThat(rows.get(14).toString()).isEqualTo("[null,null]");
      List<String> labels = List.of("sport", "Politik", "天気");
      float[][] pairs = Encoders.expected("cross-encoder");
      float[][] classes = Encoders.expected("classifier");
      for (int text = 0; text < 14; text++) {
        assertThat(rows.get(text).getFloat(0)).isCloseTo(pairs[14 * text][0], within(1e-5f));
        Row answer = rows.get(text).getStruct(1);
        Map<String, Float> scores = answer.getJavaMap(2);
        for (String label : labels) {
          assertThat(scores.get(label))
              .isCloseTo(classes[text][labels.indexOf(label)], within(1e-5f));
        }
        assertThat(answer.getFloat(1))
            .isEqualTo(scores.get(answer.getString(0)))
            .isEqualTo(Collections.max(scores.values()));
      }
      assertThat(
              session.value(
                  "SELECT "
                      + rerank
                      + "'x', repeat('a ', 9), max_length => 6) = "
                      + rerank
                      + "'x', repeat('a ', 30), MAX_LENGTH => '6')"))
          .isEqualTo(true);
      assertRefused(session, rerank + "body)", "two texts");
      assertRefused(
          session, classify + "body, pooling => 'cls')", "takes the options [max_length, file]");
    }
  }

  private static void assertRefused(ScoringSession session, String call, String why) {
    assertThatThrownBy(() -> session.sql("SELECT " + call + " FROM docs"))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(why);
  }

  @Test
  @ExtendWith(TestGpu.class)
  void onTheGpuInEitherPrecisionAndThroughOnnxPredict() throws IOException {
    try (ScoringSession session = new ScoringSession(GpuMode.REQUIRED)) {
      addTexts(session);
      String path = Encoders.folder("bert").toString();
      ScoringSession.QueryResult first = checkRows(session, path, "bert", 1e-4);
      assertThat(first.count(EngineMetrics.Stat.REPLAYS)).isPositive();
      assertThat(first.count(EngineMetrics.Stat.CPU_ROWS)).isZero();

      String raw =
          "SELECT onnx_predict('"
              + path
              + "/onnx/model.onnx', array(0, 9, id, 2), array(1, 1, 1, 1), array(0, 0, 0, 0))[0] FROM range(1)";
      float[] exact = floats(session.run(raw).rows().get(0), 0);
      session.spark.conf().set(GpuSettings.PRECISION, " FP16 ");
      assertThat(Encoders.error(floats(session.run(raw).rows().get(0), 0), exact))
          .isBetween(1e-5, 0.01);
      assertThat(checkRows(session, path, "bert", 0.01).rows()).isNotEqualTo(first.rows());
    }
  }

  @Test
  void theSearchExampleGivesTheManualsRows() throws IOException {
    String example = Files.readString(Path.of("../examples/semantic_search.sql"));
    try (ScoringSession session = new ScoringSession(GpuMode.OFF)) {
      for (String name : List.of(Encoders.MINILM, Encoders.CROSS_ENCODER)) {
        session.spark.sparkContext().addFile(Encoders.folder(name).toString(), true);
      }
      List<Row> rows = List.of();
      try {
        for (String statement : example.strip().split(";\\s*")) {
          rows = session.spark.sql(statement).collectAsList();
        }
      } finally {
        session.spark.sql("DROP TABLE IF EXISTS embedded");
      }
      String printed =
          rows.stream().map(row -> row.mkString("  ") + "\n").collect(Collectors.joining());
      assertThat(Files.readString(Path.of("../docs/guide/search-and-models.md")))
          .contains("```text\n" + printed + "```");
    }
  }
}
