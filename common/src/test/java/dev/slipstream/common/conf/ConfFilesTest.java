package dev.slipstream.common.conf;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.memory.OffHeapHeadroom;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.Utils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The files of {@code conf/}, read as {@code spark-submit} reads them. */
class ConfFilesTest {
  private static final Path FOLDER = Path.of("../conf");

  static List<Path> files() throws IOException {
    try (Stream<Path> all = Files.list(FOLDER)) {
      return all.filter(file -> file.toString().endsWith(".conf")).sorted().toList();
    }
  }

  private static SparkConf load(Path file) {
    SparkConf conf = new SparkConf(false);
    Utils.getPropertiesFromFile(file.toString()).foreach(pair -> conf.set(pair._1(), pair._2()));
    return conf;
  }

  private static SparkConf loadUncommented(Path file, Path scratch) throws IOException {
    String lines = Files.readString(file).replaceAll("(?m)^# (spark\\.)", "$1");
    return load(Files.writeString(scratch.resolve("all.conf"), lines));
  }

  @ParameterizedTest
  @MethodSource("files")
  void eachLineIsASettingWithAGoodValueAlsoThoseInComments(Path file, @TempDir Path scratch)
      throws IOException {
    for (SparkConf conf : List.of(load(file), loadUncommented(file, scratch))) {
      assertThat(conf.get("spark.plugins")).isEqualTo(BuildInfo.PLUGIN);
      assertThat(SettingKeyNormalizer.tidy(conf)).isEmpty();
      SettingDefinitions.entries().forEach(entry -> entry.setting().read(conf));
      conf.validateSettings();
    }
  }

  @ParameterizedTest
  @CsvSource({"yarn.conf, yarn", "kubernetes.conf, k8s://host"})
  void theOverheadHoldsTheArenaAndItsBuffers(String file, String master) {
    SparkConf conf =
        load(FOLDER.resolve(file))
            .set("spark.master", master)
            .set("spark.yarn.isPython", "true")
            .set("spark.kubernetes.resource.type", "python");
    MemoryBudget budget =
        OffHeapHeadroom.budget(conf, new OffHeapHeadroom.Host(16L << 30, 4, 8L << 30));
    long arena = Settings.from(conf).shuffleMemoryBytes().orElseThrow();
    assertThat(budget.limitBytes()).isGreaterThan(arena + (128 << 20));
  }

  @Test
  void aPodAsksForAnRdmaCardOnlyOnRequest(@TempDir Path scratch) throws IOException {
    String template = "spark.kubernetes.executor.podTemplateFile";
    assertThat(load(FOLDER.resolve("kubernetes.conf")).contains(template)).isFalse();
    String path = loadUncommented(FOLDER.resolve("kubernetes.conf"), scratch).get(template);
    assertThat(Files.readString(Path.of("..", path))).contains("add: [\"IPC_LOCK\"]", "rdma/");
  }

  @Test
  void sparkUnderstandsTheDiscoveryScript(@TempDir Path bin) throws Exception {
    Path fake = Files.writeString(bin.resolve("nvidia-smi"), "#!/bin/sh\necho GPU-1\necho GPU-2\n");
    assertThat(fake.toFile().setExecutable(true)).isTrue();
    ProcessBuilder script = new ProcessBuilder(FOLDER.resolve("find-gpus").toString());
    script.environment().merge("PATH", bin.toString(), (path, first) -> first + ":" + path);
    String json =
        new String(script.start().getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(ResourceInformation.parseJson(json).addresses()).containsExactly("GPU-1", "GPU-2");
  }
}
