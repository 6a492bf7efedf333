package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.onnx.ModelText;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.DoubleStream;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.jdk.javaapi.CollectionConverters;

/** What converters really write gives the answers of the libraries, in batches. */
class ConvertedModelsTest {
  private static final Path TABLES = ScoringSession.MODELS.resolveSibling("tables");
  private static ScoringSession session;

  @TempDir private Path folder;

  @BeforeAll
  static void start() {
    session = new ScoringSession(GpuMode.OFF);
  }

  @AfterAll
  static void stop() {
    session.close();
  }

  private static DoubleStream flat(Object value) {
    if (value instanceof Number number) {
      return DoubleStream.of(number.doubleValue());
    }
    List<?> parts =
        CollectionConverters.asJava(
            (scala.collection.Seq<?>) (value instanceof Row row ? row.toSeq() : value));
    return parts.stream().flatMapToDouble(ConvertedModelsTest::flat);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
      network-targets | a, b, c) | array<float>
            fp16 | a, b, c) | float
      network-labels | a, b, c).output_label | array<bigint>
      forest-labels | a, b, c) | struct<output_label:array<bigint>,output_probability:array<array<float>>>
      neighbours-labels | a, b, c) | struct<label:array<bigint>,probabilities:array<array<float>>>
      multi-output | a, b, c) | struct<label:array<bigint>,probabilities_0:array<float>,probabilities_1:array<float>,class_labels_0:array<bigint>,class_labels_1:array<bigint>>
      map | from_json(features, 'map<string,double>')) | float
      lightgbm-nulls | a, b, c, nulls => 'missing').probabilities[1] | float
      integer-nulls | struct(*), nulls => 'missing') | float
          pipeline-nulls | struct(*), NULLS => ' Missing') | float
      """)
  void givesItsLibrarysAnswers(String name, String call, String type) {
    String query =
        "SELECT onnx_predict('%1$s.onnx', %2$s, want FROM json.`%1$s.json`"
            .formatted(TABLES.resolve(name), call);
    assertThat(session.sql(query).schema().fields()[0].dataType().catalogString()).isEqualTo(type);
    ScoringSession.QueryResult result = session.run(query);
    for (Row row : result.rows()) {
      assertThat(flat(row.get(0)).toArray())
          .containsExactly(flat(row.get(1)).toArray(), within(name.equals("fp16") ? 5e-3 : 1e-4));
    }
    assertThat(result.rowsScored()).isEqualTo(13);
    assertThat(result.count(EngineMetrics.Stat.BATCHES)).isOne();
  }

  @Test
  void eachRowGetsTheClassLabels() {
    String call =
        "onnx_predict('" + TABLES.resolveSibling("cases/class_labels.onnx") + "', id, 1, 2, 3, 4)";
    ScoringSession.QueryResult result =
        session.run(
            "SELECT p.class_labels[array_position(p.probabilities, array_max(p.probabilities)) - 1] = p.label, size(p.class_labels) FROM (SELECT "
                + call
                + " p FROM range(-3, 3, 1, 1))");
    assertThat(result.rows()).extracting(Row::toString).containsOnly("[true,3]");
    assertThat(result.count(EngineMetrics.Stat.BATCHES)).isOne();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      in x STRING ?,1; y = ai.onnx.ml.LabelEncoder x keys_strings=['a,'nan] values_int64s=[0,1]; out y INT64 ?,1 | string
          in x STRING ?,1; y = ai.onnx.ml.LabelEncoder x keys_strings=['a,'nan] values_floats=[0.0,1.0]; out y FLOAT ?,1 | string
          in x STRING ?,1; y = ai.onnx.ml.OneHotEncoder x cats_strings=['None,'a]; out y FLOAT ?,1,2 | string
          in x FLOAT ?,1; y = ai.onnx.ml.LabelEncoder x keys_floats=[1.0,NaN] values_int64s=[0,-2]; out y INT64 ?,1 | float
          in x INT64 ?,1; y = Neg x; out y INT64 ?,1 | bigint
      in x STRING ?,1; y = StringNormalizer x; out y STRING ?,1 | string
      in x FLOAT ?,1; i = ai.onnx.ml.Imputer x imputed_value_floats=[1.0] replaced_value_float=-1.0; y = Add i x; out y FLOAT ?,1 | float
      """)
  void aMissingValueIsNeverGuessed(String model, String type) throws IOException {
    String query =
        "SELECT onnx_predict('%s', %s(nullif(id, 0)), nulls => 'missing') FROM range(1)"
            .formatted(ModelText.write(folder, model), type);
    assertThatThrownBy(() -> session.run(query)).hasMessageContaining("coalesce()");
  }

  @Test
  void scikitLearnsForestsHaveLostTheSideOfAMissingValue() {
    String query =
        "SELECT @forest(id, 1, 2, 3, 4, nullif(id, 0), nulls => 'missing') FROM range(1)";
    assertThatThrownBy(() -> session.run(query)).hasMessageContaining("coalesce()");
  }

  @Test
  void treesWhoseTargetsTheConverterHasLostAreRefused() {
    assertThatThrownBy(
            () ->
                session.sql("SELECT onnx_predict('" + TABLES + "/xgboost-targets.onnx', 1, 2, 3)"))
        .hasMessageContaining("a model for each target");
  }

  @Test
  void aMapInputTakesOnlyAMapAndMayCallAnAbsentKeyMissing() {
    assertThat(
            session.value(
                "SELECT onnx_predict('" + TABLES + "/map.onnx', map('a', 2), absent => 'missing')"))
        .isEqualTo(Float.NaN);
    assertThatThrownBy(
            () -> session.sql("SELECT onnx_predict('" + TABLES + "/map.onnx', map(1, 2))"))
        .hasMessageContaining("is map<string,float>, and cannot be read from map<int,int>");
  }
}
