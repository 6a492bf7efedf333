package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.sql.engine.ExecutorEngines;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a call accepts, and what it says of the rest. */
class InputsTest {
  private static final Path LINEAR = ScoringSession.MODELS.resolve("linear-regression/model.onnx");
  private static final String ROW = "array(id, 0, 1, 0, 1, 1)";
  private static ScoringSession session;
  private static float expected;

  @TempDir private Path folder;

  @BeforeAll
  static void start() {
    session = new ScoringSession(GpuMode.OFF);
    expected = (Float) score(LINEAR.toString(), ROW);
  }

  @AfterAll
  static void stop() {
    session.close();
  }

  private static Dataset<Row> query(String path, String inputs) {
    return session.spark.sql(
        "SELECT onnx_predict(:path, " + inputs + ") FROM range(1)",
        Map.<String, Object>of("path", path));
  }

  private static Object score(String path, String inputs) {
    return query(path, inputs).head().get(0);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"tinyint", "smallint", "int", "float", "double", "decimal(5, 2)", "boolean"})
  void numbersAreCastToTheModelsType(String type) {
    assertThat(score(LINEAR.toString(), "cast(" + ROW + " AS array<" + type + ">)"))
        .isEqualTo(expected);
  }

  @Test
  void takesDenseAndSparseVectors() {
    var dense = Vectors.dense(0, 0, 1, 0, 1, 1);
    List<Row> rows = List.of(RowFactory.create(dense), RowFactory.create(dense.toSparse()));
    session
        .spark
        .createDataFrame(rows, new StructType().add("v", SQLDataTypes.VectorType()))
        .createOrReplaceTempView("vectors");
    for (Row row :
        session
            .run(
                "SELECT @linear-regression(v), transform(array(v), v -> @linear-regression(v))[0] FROM vectors")
            .rows()) {
      assertThat(new float[] {row.getFloat(0), row.getFloat(1)})
          .containsExactly(new float[] {expected, expected}, within(1e-6f));
    }
  }

  /** Each label is XGBoost's own probability for its row. */
  @Test
  void theAbsentEntriesOfXgboostsRowsAreNeverGuessed() {
    Path cases = ScoringSession.MODELS.resolveSibling("cases");
    session
        .spark
        .read()
        .format("libsvm")
        .option("numFeatures", 5)
        .load(cases + "/xgb_sparse.libsvm")
        .createOrReplaceTempView("sparse");
    String wrongRows =
        "SELECT count_if(NOT abs(onnx_predict('"
            + cases
            + "/xgb_sparse.onnx', features%s).probabilities[1] - label) < 1e-4) FROM sparse";
    assertThatThrownBy(() -> session.run(wrongRows.formatted("")))
        .hasMessageContainingAll("absent => 'missing'", "absent => 'zero'");
    assertThat(session.value(wrongRows.formatted(", absent => 'missing'"))).isEqualTo(0L);
    assertThat((Long) session.value(wrongRows.formatted(", Absent => ' ZERO '")))
        .isGreaterThan(100);
  }

  @Test
  void aWholeDecimalStaysExactAndABooleanIsZeroOrOne() throws IOException {
    String integers =
        ModelText.write(folder, "in x INT64 ?,1; y = Identity x; out y INT64 ?,1").toString();
    assertThat(score(integers, "9007199254740993.0 + id")).isEqualTo(9007199254740993L);
    String flags = ModelText.write(folder, "in x BOOL ?,1; y = Not x; out y BOOL ?,1").toString();
    assertThat(score(flags, "id + 1.0")).isEqualTo(false);
    assertThatThrownBy(() -> score(flags, "id + 2")).hasMessageContaining("2 does not fit BOOL");
  }

  @Test
  void aViewKeepsTheSettingsThatChangeAnswersHoweverTheyWereSpelt() {
    String query = "SELECT @linear-regression(array(id, NULL, 1, 1, 1, 1)) AS score FROM range(1)";
    session.spark.conf().unset(GpuSettings.PRECISION);
    session.with(
        GpuSettings.NULL_AS_NAN,
        "false",
        () -> {
          session.sql("SET " + GpuSettings.NULL_AS_NAN.toUpperCase(Locale.ROOT) + "=true");
          session.sql("CREATE VIEW kept AS " + query);
        });
    try {
      assertThat(session.value("SELECT * FROM kept")).isEqualTo(Float.NaN);
      assertThat(session.run("DESCRIBE EXTENDED kept AS JSON").rows().toString())
          .contains(GpuSettings.PRECISION + "\":\"fp32");
      assertThatThrownBy(() -> session.run(query)).hasMessageContaining("has a null");
    } finally {
      session.sql("DROP VIEW kept");
    }
  }

  @Test
  void takesAnImageFlatOrNested() {
    String flat = "@cnn(sequence(id, 35))";
    String nested = "@cnn(array(transform(sequence(0, 5), r -> sequence(id + 6 * r, 6 * r + 5))))";
    assertThat(session.value("SELECT " + flat + " = " + nested + " FROM range(1)")).isEqualTo(true);
  }

  @Test
  void matchesAStructByNameInAnyCaseAndOrder() {
    String byName =
        "@one-hot-pipeline(struct(id AS Usage, 1 AS other, 'paid' AS PLAN, 'x' AS city))";
    assertThat(
            session.value(
                "SELECT to_json("
                    + byName
                    + ") = to_json(@one-hot-pipeline('x', 'paid', id)) FROM range(1)"))
        .isEqualTo(true);
    assertThat(
            session
                .sql("SELECT " + byName + " FROM range(1)")
                .schema()
                .fields()[0]
                .dataType()
                .catalogString())
        .isEqualTo("struct<output_label:string,output_probability:map<string,float>>");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "id, 0.0, true, 0F, 1Y, 1D",
        "struct(id AS X, 0, 1, 0, 1, 1)",
        "struct(" + ROW + " AS x, 2)"
      })
  void plainColumnsGoIntoAWideInputInOrder(String columns) {
    assertThat(score(LINEAR.toString(), columns)).isEqualTo(expected);
  }

  @Test
  void aFieldThatMayBeAnInputOfOpenWidthOrItsFirstElementIsNotGuessed() throws IOException {
    String sum =
        ModelText.write(
                folder, "in X FLOAT ?,?; axes = ints 1; y = ReduceSum X axes; out y FLOAT ?,1")
            .toString();
    assertThatThrownBy(() -> query(sum, "struct(id + 1 AS x, 2 AS y)"))
        .hasMessageContaining("pass that field, or the columns");
    assertThat(score(sum, "struct(id + 1 AS x)")).isEqualTo(1f);
    assertThat(score(sum, "struct(id + 1 AS a, 2 AS b)")).isEqualTo(3f);
    assertThat(score(sum, "struct(array(id, 4) AS x, 2 AS y)")).isEqualTo(4f);
  }

  @Test
  void aNullInputGivesNull() {
    assertThat(score(LINEAR.toString(), "id, 0, NULL, 0, 1, 1")).isNull();
    assertThat(score(LINEAR.toString(), "NULL")).isNull();
    assertThat(session.value("SELECT @one-hot-pipeline('x', 'paid', nullif(id, 0)) FROM range(1)"))
        .isNull();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "@linear-regression(array(id, 2)) | needs 6 values, and a row has 2",
        "@linear-regression(id, id) | needs 6 values, and the call gives the 2 columns [#1, #2]",
        "@linear-regression(id, 1, plan, 1, 1, 1) | cannot be read from the column #3 of string",
        "@linear-regression(array(id), nulls => 'zero') | nulls => 'missing', not",
        "@linear-regression(array('a')) | cannot be read from array<string>",
        "@linear-regression(id) | cannot be read from bigint",
        "@one-hot-pipeline(struct('x' AS city)) | needs one field named 'plan', and the struct has [city]",
        "@one-hot-pipeline(PLAN, string(r.city), id) | wrap them in struct(...)",
        "@linear-regression(array(id), absent => 'none') | absent => 'missing' or 'zero', not",
        "@linear-regression(array(id), absent => string(id)) | absent must be a constant",
        "@linear-regression(array(id), pooling => 'cls') | the options [absent, nulls], not pooling",
        "@linear-regression(array(id), absent => 'zero', ABSENT => 'zero') | absent twice",
        "onnx_predict(string(id), id) | must be a constant path",
        "onnx_predict('a.onnx') | takes a model's path and its inputs",
        "onnx_predict('/no/such.onnx', id) | cannot use the model /no/such.onnx",
        "onnx_predict('src', id) | is a folder with no ONNX file",
        "onnx_predict('pom.xml', id) | cannot use the model pom.xml",
      })
  void refusesAtAnalysis(String call, String message) {
    assertThatThrownBy(
            () ->
                session.sql(
                    "SELECT "
                        + call
                        + " FROM (SELECT id, 'a' plan, struct('b' city) r FROM range(1))"))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "@linear-regression(sequence(id, 6)) | needs 6 values, and a row has 7",
        "@linear-regression(cast(array(id, 1, NULL, 1, 1, 1) AS array<float>)) | has a null at index 2",
        "@transformer(array(id, 1, 1, 1, double('NaN'))) | NaN does not fit INT64",
        "@transformer(array(id, 1, 1, 1, 2.5D)) | 2.5 does not fit INT64",
        "@transformer(array(id, 1, 1, 1, 2.00000000000000001)) | 2.00000000000000001 does not fit INT64",
        "@linear-regression(array(id, 1, 1, 1, 1, 1E39)) | 1.0E39 does not fit FLOAT",
      })
  void namesTheCauseOfABadRow(String call, String message) {
    assertThatThrownBy(() -> session.run("SELECT " + call + " FROM range(1)"))
        .hasMessageContaining(message);
  }

  @Test
  void findsAModelByUriAndAmongSparksFiles() throws IOException {
    Path odd =
        Files.copy(
            LINEAR, Files.createDirectory(folder.resolve("my models é")).resolve("Added.onnx"));
    session.spark.sparkContext().addFile(odd.toUri().toString());
    for (String path :
        List.of(
            odd.toString(),
            " " + odd + "\r",
            odd.toUri().toString(),
            "FILE://" + odd,
            "~/" + Path.of(System.getenv("HOME")).toRealPath().relativize(odd),
            odd.getParent() + "/",
            "Added.onnx")) {
      assertThat(score(path, ROW)).as(path).isEqualTo(expected);
    }
  }

  @Test
  void findsAModelOnAnyHadoopFileSystem() {
    session.with(
        "fs.viewfs.mounttable.store.link./models",
        ScoringSession.MODELS.toUri().toString(),
        () -> assertThat(score("viewfs://store/models/fixed-batch/model.onnx", ROW)).isNotNull());
  }

  @Test
  void aTruncatedModelOrAMissingSideFileIsNamed() throws IOException {
    byte[] whole = Files.readAllBytes(LINEAR);
    Path cut = Files.write(folder.resolve("cut.onnx"), Arrays.copyOf(whole, whole.length / 2));
    assertThatThrownBy(() -> query(cut.toString(), ROW))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(cut.toString());
    Path alone =
        Files.copy(
            ScoringSession.MODELS.resolve("torch-mlp/model.onnx"), folder.resolve("model.onnx"));
    assertThatThrownBy(() -> query(alone.toString(), ROW)).hasMessageContaining("model.onnx.data");
    Files.createSymbolicLink(
        folder.resolve("model.onnx.data"),
        ScoringSession.MODELS.resolve("torch-mlp/model.onnx.data"));
    assertThatThrownBy(() -> query(alone.toString(), ROW))
        .hasMessageContaining("outside the model's folder");
  }

  @Test
  void aQueryKeepsItsVersionAndTheNextSeesTheNewOne() throws IOException {
    Path model = Files.copy(LINEAR, folder.resolve("model.onnx"));
    Dataset<Row> before = query(model.toString(), ROW);
    Files.write(
        model, Files.readAllBytes(ScoringSession.MODELS.resolve("boosted-trees/model.onnx")));
    Dataset<Row> after = query(model.toString(), ROW);
    assertThat(after.head().get(0)).isNotEqualTo(expected);
    assertThat(before.head().get(0)).isEqualTo(expected);
    assertThatThrownBy(() -> before.union(after)).hasMessageContaining("would use two versions");
  }

  @Test
  void aBadSessionSettingIsNamed() {
    session.with(
        GpuSettings.BATCH_ROWS,
        "0",
        () ->
            assertThatThrownBy(() -> score(LINEAR.toString(), ROW))
                .hasMessageContaining(GpuSettings.BATCH_ROWS));
  }

  @ParameterizedTest
  @CsvSource({
    "local[2], , true",
    "spark://host:7077, , true",
    "spark://host:7077, 1, false",
    "yarn, , false",
    "k8s://cluster, , false"
  })
  void takesAnUnassignedDeviceOnlyWhereItIsNobodyElses(
      String master, String amount, boolean takes) {
    SparkConf conf = new SparkConf(false).setMaster(master);
    if (amount != null) {
      conf.set("spark.executor.resource.gpu.amount", amount);
    }
    assertThat(ExecutorEngines.mayTakeVisibleDevice(conf)).isEqualTo(takes);
  }
}
