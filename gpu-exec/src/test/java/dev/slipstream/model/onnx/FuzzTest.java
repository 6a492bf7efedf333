package dev.slipstream.model.onnx;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.model.onnx.ModelTrial.Reached;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Each round depends on its seed alone. Its files stay in {@code target/fuzz}, so after a crash of
 * the JVM they are the ones that caused it. {@code -Dslipstream.fuzz.firstSeed} starts elsewhere.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class FuzzTest {
  private static final Path EXPORTS = Path.of("src/test/resources/models");
  private static final long FIRST_SEED = Long.getLong("slipstream.fuzz.firstSeed", 0);
  private static final int ROUNDS =
      Integer.getInteger(
          "slipstream.fuzz.rounds",
          "true".equals(System.getenv("SLIPSTREAM_FULL_TESTS")) ? 20_000 : 600);

  private interface Writer {
    void write(Path file, Random random) throws IOException;
  }

  @Test
  void damagedExportsAreRunOrRefused() throws IOException {
    List<Path> exports;
    try (Stream<Path> folders = Files.list(EXPORTS)) {
      exports = folders.sorted().toList();
    }
    fuzz(
        "exports",
        (file, random) -> {
          Path export = exports.get(random.nextInt(exports.size()));
          Files.write(file, Mutations.of(Files.readAllBytes(export.resolve("model.onnx")), random));
          Path side = export.resolve("model.onnx.data");
          byte[] weights = Files.exists(side) ? Files.readAllBytes(side) : new byte[0];
          Files.write(
              file.resolveSibling(side.getFileName()),
              random.nextInt(8) == 0 ? Mutations.ofBytes(weights, random) : weights);
        });
  }

  @Test
  void damagedModelsOfTablesAreRunOrRefused() throws IOException {
    List<Path> models;
    try (Stream<Path> files = Files.list(EXPORTS.resolveSibling("tables"))) {
      models = files.filter(file -> file.toString().endsWith(".onnx")).sorted().toList();
    }
    fuzz(
        "tables",
        (file, random) ->
            Files.write(
                file,
                Mutations.of(
                    Files.readAllBytes(models.get(random.nextInt(models.size()))), random)));
  }

  @Test
  void nonsenseGraphsAreRunOrRefused() throws IOException {
    fuzz("nonsense", (file, random) -> Files.write(file, NonsenseGraph.of(random).bytes()));
  }

  private static void fuzz(String kind, Writer writer) throws IOException {
    Path folder = Files.createDirectories(Path.of("target/fuzz", kind));
    Path file = folder.resolve("model.onnx");
    Map<Reached, Integer> counts = new EnumMap<>(Reached.class);
    for (long seed = FIRST_SEED; seed < FIRST_SEED + ROUNDS; seed++) {
      Files.writeString(folder.resolve("seed"), Long.toString(seed));
      writer.write(file, new Random(new SplittableRandom(seed).nextLong()));
      try {
        ModelTrial.of(file).forEach(step -> counts.merge(step, 1, Integer::sum));
      } catch (IOException | RuntimeException | Error e) {
        throw new AssertionError(kind + ", seed " + seed + ": " + e, e);
      }
    }
    System.out.println(kind + ": " + counts);
    for (Reached step : Reached.values()) {
      assertThat(counts.get(step)).as("files that got to %s", step).isGreaterThan(ROUNDS / 50);
    }
  }
}
