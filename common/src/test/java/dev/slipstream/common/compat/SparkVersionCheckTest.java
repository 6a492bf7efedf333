package dev.slipstream.common.compat;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SparkVersionCheckTest {
  private static Optional<String> mismatch(String jarScala, String spark, String scala) {
    return new SparkVersionCheck(new BuildInfo("1.2.3", jarScala, true), spark, scala).mismatch();
  }

  @ParameterizedTest
  @CsvSource({
    "2.12, 3.5.1-amzn-0, 2.12.18",
    "2.13, 4.0.0, 2.13.16",
    "2.13, 4.3.0-preview1, 2.13.18"
  })
  void aJarGoesWithItsSparks(String jar, String spark, String scala) {
    assertThat(mismatch(jar, spark, scala)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"2.12, 3.4.4, 2.12.17", "2.13, 3.5.6, 2.13.8", "2.13, 4.30.0, 2.13.18"})
  void anotherSparkIsToldWhichThereAre(String jar, String spark, String scala) {
    assertThat(mismatch(jar, spark, scala).orElseThrow()).contains(spark, "Spark 4.0 to 4.3");
  }

  @Test
  void theWrongJarGivesTheLinesForTheRightOne() {
    assertThat(mismatch("2.13", "3.5.6", "2.12.18").orElseThrow())
        .contains(
            "--jars slipstream_2.12-1.2.3.jar",
            "spark.shuffle.manager=" + BuildInfo.SHUFFLE_MANAGER);
    assertThat(mismatch("2.12", "4.1.0", "2.13.17").orElseThrow())
        .contains("--jars slipstream_2.13-1.2.3.jar")
        .doesNotContain("spark.shuffle.manager");
  }
}
