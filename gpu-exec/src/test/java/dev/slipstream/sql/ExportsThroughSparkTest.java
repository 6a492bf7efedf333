package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.model.engine.EngineMetrics;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Real exports give their own libraries' answers, on the CPU. A subclass runs the same on the GPU.
 */
@org.junit.jupiter.api.TestInstance(org.junit.jupiter.api.TestInstance.Lifecycle.PER_CLASS)
class ExportsThroughSparkTest {
  private static final ObjectMapper JSON = new ObjectMapper();

  ScoringSession session;

  @BeforeAll
  void start() {
    session = new ScoringSession(GpuMode.OFF);
  }

  @AfterAll
  void stop() {
    if (session != null) {
      session.close();
    }
  }

  static Stream<String> models() {
    return Stream.of(ScoringSession.MODELS.toFile().list()).sorted();
  }

  void assertWhereItRan(String model, ScoringSession.QueryResult result) {
    assertThat(result.count(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(result.rows().size());
    assertThat(result.count(EngineMetrics.CpuReason.GPU_OFF)).isPositive();
  }

  @ParameterizedTest
  @MethodSource("models")
  void givesTheExportingLibrarysAnswers(String model) {
    session
        .spark
        .read()
        .json(ScoringSession.MODELS.resolve(model).resolve("cases.json").toString())
        .createOrReplaceTempView("cases");
    session.with(
        GpuSettings.NULL_AS_NAN,
        "true",
        () -> {
          ScoringSession.QueryResult result =
              session.run(
                  "SELECT to_json(struct(@" + model + "(inputs) AS answer, outputs)) FROM cases");
          assertThat(result.rows()).hasSizeGreaterThan(30);
          for (Row row : result.rows()) {
            JsonNode both = parse(row.getString(0));
            JsonNode outputs = both.get("outputs");
            assertClose(
                both.get("answer"), outputs.size() == 1 ? outputs.elements().next() : outputs);
          }
          assertWhereItRan(model, result);
        });
  }

  private static JsonNode parse(String text) {
    try {
      return JSON.readTree(text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void assertClose(JsonNode actual, JsonNode expected) {
    assertThat(actual.getNodeType()).isEqualTo(expected.getNodeType());
    assertThat(actual.size()).isEqualTo(expected.size());
    if (expected.isNumber()) {
      assertThat(actual.asDouble()).isCloseTo(expected.asDouble(), within(1e-4));
    } else if (expected.isArray()) {
      IntStream.range(0, expected.size())
          .forEach(index -> assertClose(actual.get(index), expected.get(index)));
    } else if (expected.isObject()) {
      expected
          .fieldNames()
          .forEachRemaining(name -> assertClose(actual.get(name), expected.get(name)));
    } else {
      assertThat(actual).isEqualTo(expected);
    }
  }
}
