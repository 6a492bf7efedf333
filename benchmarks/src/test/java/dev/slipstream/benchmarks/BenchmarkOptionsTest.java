package dev.slipstream.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchmarkOptionsTest {
  private static BenchmarkOptions parse(String line) {
    return BenchmarkOptions.parse(List.of(line.split(" +", -1)));
  }

  @Test
  void takesPartsInAnyCaseAndValuesInBothSpellings() {
    BenchmarkOptions options =
        parse("TPCH --scale=.5 cold --conf a=b=c --master yarn --data hdfs:///t");

    assertThat(options.parts).containsExactly(BenchmarkPart.TPCH, BenchmarkPart.COLD);
    assertThat(options.settings).isEqualTo(Map.of("a", "b=c"));
    assertThat(options.isLocal()).isFalse();
    assertThat(options.tpchFolder()).isEqualTo("hdfs:///t/tpch-0.5");
    assertThat(BenchmarkOptions.parse(List.of()).parts)
        .hasSize(BenchmarkPart.values().length - 1)
        .doesNotContain(BenchmarkPart.COMET);
  }

  @ParameterizedTest
  @CsvSource({
    "tpcds, none of the parts",
    "--scale 0, above 0",
    "--scale NaN, above 0",
    "--master, needs a value",
    "--conf a, KEY=VALUE",
    "--fast, no option --fast",
    "--master yarn, needs --data",
    "--peer missing.conf, missing.conf"
  })
  void namesWhatIsWrong(String line, String message) {
    assertThatThrownBy(() -> parse(line))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void readsAPeerSavedOnWindows(@TempDir Path folder) throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("other.conf"), "\uFEFFspark.a  1 \r\n# b\r\nspark.c=2\r\n");

    assertThat(BenchmarkOptions.parse(List.of("--peer", file.toString())).peers)
        .containsExactly(
            new SparkSetup(
                "peer: other", SparkSetup.PluginJar.NONE, Map.of("spark.a", "1", "spark.c", "2")));
  }

  @Test
  void leavesOutAnyContenderButStock() {
    BenchmarkOptions options = parse("--without slipstream --without stock");
    assertThat(
            Stream.of(SparkSetup.STOCK, SparkSetup.SLIPSTREAM, SparkSetup.NO_ARENA)
                .filter(options::includes))
        .containsExactly(SparkSetup.STOCK, SparkSetup.NO_ARENA);
  }
}
