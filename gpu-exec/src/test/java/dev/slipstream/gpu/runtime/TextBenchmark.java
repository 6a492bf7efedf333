package dev.slipstream.gpu.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuPrecision;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.compiler.BenchmarkEncoder;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.engine.InferenceEngine;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.model.tensor.Tensor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A step of bin/gpu-check: one task from text to embeddings in fp16, by the task's cores. */
public final class TextBenchmark {
  private static final int WORDS = 30_000;

  private TextBenchmark() {}

  /** Takes a scratch folder. */
  public static void main(String[] arguments) throws IOException {
    TestGpu.assumeAvailable();
    boolean emulated = TestGpu.isEmulated();
    BenchmarkEncoder encoder = new BenchmarkEncoder();
    Path file = encoder.writeTo(Files.createTempFile(Path.of(arguments[0]), "text", ".onnx"));
    Random random = new Random(1);
    List<String> texts =
        Stream.generate(() -> text(random, emulated ? 5 : random.nextInt(20, 128)))
            .limit(emulated ? 1 : 4096)
            .toList();
    long tokens = texts.stream().mapToLong(text -> text.split(" ").length).sum();
    List<Tensor> batch = List.of(Tensor.ofStrings(Shape.of(texts.size()), texts));

    System.out.printf(
        "%d texts of %d tokens in all, by the cores of one task.%n", texts.size(), tokens);
    List<Tensor> answers = new ArrayList<>();
    for (int cores = 1;
        cores <= Math.min(16, Runtime.getRuntime().availableProcessors());
        cores *= 2) {
      AtomicLong busyNanos = new AtomicLong();
      EngineMetrics metrics =
          (stat, amount) ->
              busyNanos.addAndGet(stat == EngineMetrics.Stat.COMPUTE_NANOS ? amount : 0);
      EngineRegistry.Options options =
          new EngineRegistry.Options(
              GpuMode.REQUIRED, OptionalLong.empty(), cores, true, List.of(), 2);
      try (EngineRegistry engines =
              new EngineRegistry(options, MemoryBudget.unlimited(), () -> {});
          InferenceEngine engine =
              engines.forText(
                  new EngineRegistry.ModelSource("text", GpuPrecision.FP16, () -> file),
                  encoder.config(),
                  TextBenchmark::tokenizer,
                  List.of())) {
        List<Long> nanos = new ArrayList<>();
        List<Long> busy = new ArrayList<>();
        // The first runs capture, so the median is one that does not.
        for (int run = 0; run < (emulated ? 1 : 7); run++) {
          long start = System.nanoTime();
          answers.add(engine.submit(batch, metrics).get().get(0));
          nanos.add(System.nanoTime() - start);
          busy.add(busyNanos.getAndSet(0));
        }
        assertThat(answers)
            .extracting(Tensor::bytes)
            .as("answers")
            .containsOnly(answers.get(0).bytes());
        double micros = GpuBenchmark.medianMicros(nanos);
        System.out.printf(
            Locale.ROOT,
            "%3d cores: %6.2f million tokens a second, with kernels running for %.0f%% of the time%n",
            cores,
            tokens / micros,
            100 * GpuBenchmark.medianMicros(busy) / micros);
      }
    }
  }

  private static String text(Random random, int words) {
    return random
        .ints(words, 0, WORDS)
        .mapToObj(TextBenchmark::word)
        .collect(Collectors.joining(" "));
  }

  private static String word(int id) {
    return "wo" + Integer.toString(id, Character.MAX_RADIX);
  }

  /** BERT's, with a token for each word. */
  private static byte[] tokenizer() {
    String vocabulary =
        IntStream.range(0, WORDS)
            .mapToObj(id -> '"' + word(id) + "\":" + id)
            .collect(Collectors.joining(","));
    return """
        {"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
           "strip_accents": null, "lowercase": true},
         "pre_tokenizer": {"type": "BertPreTokenizer"},
         "model": {"type": "WordPiece", "unk_token": "wo0", "continuing_subword_prefix": "##",
           "max_input_chars_per_word": 100, "vocab": {%s}}}
        """
        .formatted(vocabulary)
        .getBytes(StandardCharsets.UTF_8);
  }
}
