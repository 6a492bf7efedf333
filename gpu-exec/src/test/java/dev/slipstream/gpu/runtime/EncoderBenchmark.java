package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.gpu.compiler.BenchmarkEncoder;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.gpu.runtime.device.LaunchMode;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A step of bin/gpu-check: the median time of an encoder's batch, from token ids in host memory to
 * embeddings in host memory, beside eager PyTorch.
 */
public final class EncoderBenchmark {
  private static final double LEAST_COSINE = 0.9999;

  /** The {@code target} is the speed-up over PyTorch in fp16. */
  private record Case(int texts, int length, double target) {
    String name() {
      return texts + "x" + length;
    }
  }

  private record Run(Case of, GpuPrecision precision) {}

  private final boolean emulated = TestGpu.isEmulated();
  private final List<Case> cases =
      emulated ? List.of(new Case(2, 6, 0)) : List.of(new Case(32, 32, 3), new Case(1024, 128, 1));
  private final Duration turn = Duration.ofMillis(emulated ? 1 : 1000);
  private final BenchmarkEncoder encoder = new BenchmarkEncoder();
  private final Path folder;
  private final Map<Case, Tensor> answers = new HashMap<>();
  private final Map<Run, Double> ourMicros = new LinkedHashMap<>();
  private final Map<Run, Double> theirMicros = new HashMap<>();

  private EncoderBenchmark(Path folder) {
    this.folder = folder;
  }

  /**
   * Takes a scratch folder, then the command that runs pytorch_encoder.py, if there is a Python.
   */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    TestGpu.assumeAvailable();
    EncoderBenchmark benchmark =
        new EncoderBenchmark(Files.createTempDirectory(Path.of(arguments[0]), "encoder"));
    benchmark.measureOurs();
    // Now too, in case PyTorch takes too long.
    benchmark.print();
    if (arguments.length > 1) {
      benchmark.measurePytorch(List.of(arguments).subList(1, arguments.length));
    }
    if (!benchmark.theirMicros.isEmpty()) {
      benchmark.print();
    }
  }

  private void measureOurs() throws IOException {
    Path model = encoder.writeTo(folder.resolve("model.onnx"));
    for (Case each : cases) {
      List<Tensor> texts = encoder.randomTexts(each.texts, each.length);
      GpuBenchmark.write(folder.resolve(each.name()), texts);
      for (GpuPrecision precision : GpuPrecision.values()) {
        try (BenchmarkedEngine replay =
            new BenchmarkedEngine(model, precision, LaunchMode.REPLAY)) {
          Tensor answer = replay.run(texts);
          answers.putIfAbsent(each, answer);
          replay.time(texts, turn);
          ourMicros.put(
              new Run(each, precision), GpuBenchmark.medianMicros(replay.time(texts, turn)));
          check("replay in " + precision, each, replay.run(texts).bytes());
          assertThat(replay.replays).as("replays").isPositive();
        }
      }
    }
  }

  private void measurePytorch(List<String> peer) throws IOException, InterruptedException {
    GpuBenchmark.write(folder.resolve("parameters"), encoder.parameters());
    List<String> command = new ArrayList<>(peer);
    command.addAll(
        List.of(
            folder.toString(), emulated ? "cpu" : "cuda", String.valueOf(turn.toMillis() / 1e3)));
    cases.forEach(each -> command.add(each.name()));
    int status = new ProcessBuilder(command).inheritIO().start().waitFor();
    if (status == GpuBenchmark.NO_PYTORCH) {
      return;
    }
    assertThat(status).as("the exit status of %s", command).isZero();
    for (Run run : ourMicros.keySet()) {
      String name = run.of.name() + "." + run.precision;
      check(
          "PyTorch in " + run.precision,
          run.of,
          ByteBuffer.wrap(Files.readAllBytes(folder.resolve(name))));
      theirMicros.put(run, Double.parseDouble(Files.readString(folder.resolve(name + ".micros"))));
    }
  }

  /** Against ours in fp32. Embeddings have length 1, so the cosine follows from the distance. */
  private void check(String contender, Case each, ByteBuffer answer) {
    FloatBuffer got = answer.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    FloatBuffer wanted = answers.get(each).bytes().asFloatBuffer();
    assertThat(got.remaining()).isEqualTo(wanted.remaining());
    int width = wanted.remaining() / each.texts;
    for (int text = 0; text < each.texts; text++) {
      double squares =
          IntStream.range(text * width, (text + 1) * width)
              .mapToDouble(i -> Math.pow(got.get(i) - wanted.get(i), 2))
              .sum();
      assertThat(1 - squares / 2)
          .as("the cosine of text %d of %s, by %s", text, each.name(), contender)
          .isBetween(LEAST_COSINE, 1.0);
    }
  }

  private void print() {
    System.out.println(
        "\nAn encoder of MiniLM's shape: median microseconds a batch of texts x tokens. The answers agree.");
    ourMicros.forEach(
        (run, ours) -> {
          System.out.printf(
              Locale.ROOT, "%9s %s  replay %10.1f  ", run.of.name(), run.precision, ours);
          Double theirs = theirMicros.get(run);
          if (theirs == null) {
            System.out.println();
            return;
          }
          System.out.printf(Locale.ROOT, "pytorch-eager %10.1f %6.2fx", theirs, theirs / ours);
          if (!emulated && run.precision == GpuPrecision.FP16) {
            System.out.printf(
                Locale.ROOT,
                "  target %.0fx: %s",
                run.of.target,
                theirs / ours >= run.of.target ? "met" : "missed");
          }
          System.out.println();
        });
  }
}
