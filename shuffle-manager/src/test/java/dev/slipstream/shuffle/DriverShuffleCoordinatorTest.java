package dev.slipstream.shuffle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.ExecutorLayout;
import dev.slipstream.common.conf.Settings;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DriverShuffleCoordinatorTest {
  private static Optional<String> whyNot(String transport, String settings) {
    SparkConf conf = new SparkConf(false).set(Settings.TRANSPORT, transport);
    for (String setting : settings.split(" ")) {
      conf.set(setting.split("=")[0], setting.split("=")[1]);
    }
    return DriverShuffleCoordinator.whyNot(conf, Settings.from(conf), Optional::empty);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "spark.shuffle.useOldFetchProtocol=TRUE",
        "spark.shuffle.useOldFetchProtocol=true"
      })
  void anUnhandledSetUpRunsStockUnlessATransportWasNamed(String settings) {
    String key = settings.split("=")[0];
    assertThat(whyNot("auto", settings)).get().asString().startsWith(key);
    assertThatThrownBy(() -> whyNot("shm", settings))
        .hasMessageContaining("shm cannot work: " + key);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "spark.shuffle.manager=com.example.Own",
        "spark.shuffle.sort.io.plugin.class=com.example.Own"
      })
  void aUsersOwnShuffleIsLeftInCharge(String setting) {
    assertThat(whyNot("verbs", setting)).get().asString().endsWith("com.example.Own");
  }

  @Test
  void wireEncryptionRulesOutRdmaAndNothingElse() {
    assertThat(whyNot("auto", "spark.network.crypto.enabled=true spark.shuffle.manager=SORT"))
        .isEmpty();
    assertThatThrownBy(() -> whyNot("verbs", "spark.ssl.rpc.enabled=true"))
        .hasMessageContaining("RDMA is not encrypted");
  }

  @Test
  void fabricIsRefusedWhereTheWireMustBeEncrypted() {
    assertThatThrownBy(() -> whyNot("fabric", "spark.network.crypto.enabled=true"))
        .hasMessageContaining("RDMA is not encrypted");
  }

  @ParameterizedTest
  @CsvSource({
    "local, , 1",
    "'local[3,2]', 9, 3",
    "yarn, , 1",
    "yarn, 5, 5",
    "spark://host:1, 7, 7"
  })
  void anExecutorsCoresAreItsTaskSlotsAndNotItsHosts(String master, String set, int cores) {
    SparkConf conf = new SparkConf(false).setMaster(master);
    Optional.ofNullable(set).ifPresent(value -> conf.set("spark.executor.cores", value));
    assertThat(ExecutorLayout.executorCores(conf)).isEqualTo(cores);
  }
}
