package dev.slipstream.model.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CpuEngineTest {
  @TempDir Path folder;

  private Scorer scorer(String text) throws IOException {
    return new Scorer(ModelText.write(folder, text));
  }

  @ParameterizedTest
  @EnumSource(names = "STRING", mode = EnumSource.Mode.EXCLUDE)
  void carriesEveryType(ElementType type) throws IOException {
    byte[] bytes = new byte[4 * 3 * type.bytes()];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (type == ElementType.BOOL ? i % 2 : 37 * i);
    }
    Tensor input = Tensor.of(type, Shape.of(4, 3), ByteBuffer.wrap(bytes)).slice(1, 2);
    try (Scorer scorer = scorer("in x %s ?,3; y = Identity x; out y %1$s".formatted(type))) {
      Tensor output = scorer.score(input).get(0);
      assertThat(output).hasToString(input.toString());
      assertThat(output.bytes()).isEqualTo(input.bytes());
      assertThat(scorer.count(EngineMetrics.Stat.BATCHES)).isEqualTo(1);
      assertThat(scorer.count(EngineMetrics.Stat.CPU_ROWS)).isEqualTo(2);
      assertThat(scorer.count(EngineMetrics.Stat.COMPUTE_NANOS)).isPositive();
    }
  }

  @Test
  void carriesRowsWithNoElements() throws IOException {
    try (Scorer scorer = scorer("in x FLOAT ?,?; y = Relu x; out y FLOAT")) {
      Tensor empty = Tensor.zeros(ElementType.FLOAT, Shape.of(2, 0));
      assertThat(scorer.score(empty).get(0).shape()).isEqualTo(Shape.of(2, 0));
    }
  }

  @Test
  void matchesAndGivesStringsBeyondTheBasicPlane() throws IOException {
    try (Scorer scorer =
        scorer(
            "in x STRING ?; y = ai.onnx.ml.LabelEncoder x keys_strings=['😀,'é,'] "
                + "values_strings=['𠮷田,','empty] default_string='other; out y STRING")) {
      Tensor input = Tensor.ofStrings(Shape.of(4), List.of("😀", "é", "", "😁"));
      assertThat(scorer.score(input).get(0).strings()).containsExactly("𠮷田", "", "empty", "other");
      assertThatThrownBy(() -> scorer.score(Tensor.ofStrings(Shape.of(1), List.of("é\0!"))))
          .hasMessageContaining("NUL");
    }
  }

  @Test
  void givesAZipMapAsFloatsEvenThroughIdentity() throws IOException {
    try (Scorer scorer =
        scorer(
            "in x FLOAT ?,2; m = ai.onnx.ml.ZipMap x classlabels_int64s=[7,3]; "
                + "y = Identity m; out y")) {
      Tensor input = scorer.randomInput(5);
      assertThat(scorer.score(input).get(0).bytes()).isEqualTo(input.bytes());
    }
  }

  @Test
  void refusesAZipMapWithTooFewKeys() throws IOException {
    try (Scorer scorer =
        scorer("in x FLOAT ?,3; m = ai.onnx.ml.ZipMap x classlabels_int64s=[7,3]; out m")) {
      assertThatThrownBy(() -> scorer.score(scorer.randomInput(5)))
          .hasMessageContainingAll("2 keys", "[5, 3]");
    }
  }

  @Test
  void findsTheSideFilesOfARewrittenModel() throws IOException {
    Path export = Scorer.EXPORTS.resolve("torch-mlp");
    Files.copy(export.resolve("model.onnx.data"), folder.resolve("model.onnx.data"));
    // Protobuf merges messages that follow each other.
    Path file = Files.copy(export.resolve("model.onnx"), folder.resolve("joined.onnx"));
    String more = "m = ai.onnx.ml.ZipMap probabilities classlabels_int64s=[1,2,3,4,5]; out m";
    Files.write(file, Files.readAllBytes(ModelText.write(folder, more)), StandardOpenOption.APPEND);
    try (Scorer joined = new Scorer(file);
        Scorer original = Scorer.ofExport("torch-mlp")) {
      Tensor input = original.randomInput(3);
      assertThat(Scorer.floats(joined.score(input).get(1)))
          .containsExactly(Scorer.floats(original.score(input).get(0)), within(1e-6f));
    }
  }

  @Test
  void namesTheCauseOfAFailure() throws IOException {
    Path unknown = ModelText.write(folder, "in x FLOAT ?,3; y = Frobnicate x; out y FLOAT");
    assertThatThrownBy(() -> new Scorer(unknown))
        .isInstanceOf(IOException.class)
        .hasMessageContainingAll(unknown.toString(), "Frobnicate");
    try (Scorer scorer = Scorer.ofExport("pca")) {
      assertThatThrownBy(() -> scorer.score(Scorer.randomFloats(1, Shape.of(2, 7))))
          .hasMessageContainingAll("pca", "Got: 7 Expected: 6");
    }
  }

  @Test
  void anInterruptEndsABatchThatWouldTakeMinutes() throws Exception {
    String products =
        IntStream.range(0, 1000)
            .mapToObj(i -> "v%d = MatMul v%d v0;".formatted(i + 1, i))
            .collect(Collectors.joining());
    String text =
        "in x FLOAT ?,1; s = ints 1,2000,2000; v0 = Expand x s;" + products + "out v1000 FLOAT";
    try (Scorer scorer = scorer(text)) {
      FutureTask<?> batch =
          new FutureTask<>(
              () -> scorer.bare.submit(List.of(scorer.randomInput(1)), EngineMetrics.NONE));
      Thread task = new Thread(batch);
      task.start();
      while (task.isAlive()
          && Stream.of(task.getStackTrace())
              .noneMatch(frame -> frame.isNativeMethod() && frame.getMethodName().equals("run"))) {
        Thread.sleep(10);
      }

      task.interrupt();

      assertThatThrownBy(() -> batch.get(1, TimeUnit.MINUTES))
          .hasCauseInstanceOf(CancellationException.class);
    }
  }

  @Test
  void servesManyThreadsAndRefusesThemOnceClosed() throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(4);
    CountDownLatch busy = new CountDownLatch(200);
    List<Future<?>> tasks = new ArrayList<>();
    try (Scorer scorer = Scorer.ofExport("torch-mlp")) {
      for (int task = 1; task <= 4; task++) {
        List<Tensor> input = List.of(scorer.randomInput(50 * task));
        ByteBuffer expected = scorer.bare.submit(input, EngineMetrics.NONE).get().get(0).bytes();
        tasks.add(
            pool.submit(
                () -> {
                  while (scorer
                      .bare
                      .submit(input, EngineMetrics.NONE)
                      .get()
                      .get(0)
                      .bytes()
                      .equals(expected)) {
                    busy.countDown();
                  }
                }));
      }
      assertThat(busy.await(1, TimeUnit.MINUTES)).isTrue();
    } finally {
      pool.shutdown();
    }
    tasks.forEach(task -> assertThatThrownBy(task::get).hasMessageContaining("is closed"));
  }
}
