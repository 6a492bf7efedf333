package dev.slipstream.common.conf;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingKeyNormalizerTest {
  private static SparkConf with(String key) {
    return new SparkConf(false).set(key, "tcp");
  }

  @ParameterizedTest
  @CsvSource({
    "spark.slipstream.shuffle.transprot, spark.slipstream.shuffle.transport",
    "spark.slipstream.transport, spark.slipstream.shuffle.transport",
    "spark.slipsteam.gpu.mode, spark.slipstream.gpu.mode",
    "spark.slipstream.rdma.gid_index, spark.slipstream.rdma.gidIndex"
  })
  void aMisspeltKeyGetsTheNearestRealOne(String typed, String real) {
    SparkConf conf = with(typed);
    assertThat(SettingKeyNormalizer.tidy(conf))
        .containsExactly(typed + " is no setting, and is ignored. Did you mean " + real + "?");
    assertThat(conf.contains(real)).isFalse();
  }

  @Test
  void anyKeyWithALetterLeftOutLeadsBackToItself() {
    Random random = new Random(6);
    for (SettingDefinitions.DocumentedSetting entry : SettingDefinitions.entries()) {
      String key = entry.setting().key();
      int gone = random.nextInt("spark.slipstream.".length(), key.length());
      assertThat(
              SettingKeyNormalizer.tidy(with(new StringBuilder(key).deleteCharAt(gone).toString())))
          .singleElement()
          .asString()
          .endsWith("Did you mean " + key + "?");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"spark.Slipstream.shuffle.TRANSPORT", "spark.slipstream.shuffle.transport "})
  void letterCaseAndSpacesDoNotMatter(String typed) {
    SparkConf conf = with(typed);
    assertThat(SettingKeyNormalizer.tidy(conf)).isEmpty();
    assertThat(Settings.from(conf).transport()).isEqualTo(TransportType.TCP);
  }

  @Test
  void theExactKeyWins() {
    SparkConf conf = with("spark.slipstream.shuffle.Transport").set(Settings.TRANSPORT, "shm");
    assertThat(SettingKeyNormalizer.tidy(conf)).singleElement().asString().contains("is set too");
    assertThat(Settings.from(conf).transport()).isEqualTo(TransportType.SHM);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"spark.streaming.blockInterval", "spark.sql.shuffle.partitions", "spark", ""})
  void otherKeysAreLeftAlone(String key) {
    assertThat(SettingKeyNormalizer.tidy(with(key))).isEmpty();
  }
}
