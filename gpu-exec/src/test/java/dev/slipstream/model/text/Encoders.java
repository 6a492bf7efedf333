package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.onnx.LocalModelFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The tests' encoders, and what their libraries with PyTorch make of the tests' texts. */
public final class Encoders {
  public static final String MINILM = "all-MiniLM-L6-v2";
  public static final String CROSS_ENCODER = "ms-marco-MiniLM-L6-v2";

  static final ObjectMapper JSON = new ObjectMapper();

  private static final Path SAVED = Path.of("src/test/resources/encoders").toAbsolutePath();

  private Encoders() {}

  /** A tiny one of ours, or a real one that bin/test has fetched. */
  public static Path folder(String name) {
    if (Files.exists(SAVED.resolve(name))) {
      return SAVED.resolve(name);
    }
    assumeTrue(
        Set.of(MINILM, CROSS_ENCODER).contains(name) || isFull(), "it needs bin/test --full");
    Path fetched = TestGpu.tools().resolve("text-models").resolve(name);
    assumeTrue(
        Files.exists(fetched), "bin/test fetches the model, with micromamba and from Hugging Face");
    return fetched;
  }

  /** The folder, if it has the exports of build-support/export_with_torch.py. */
  static Path torchExports(String name) {
    Path folder = folder(name);
    assumeTrue(
        folder.startsWith(SAVED) || (isFull() && Files.exists(folder.resolve("torch"))),
        "it needs bin/test --full");
    return folder;
  }

  private static boolean isFull() {
    return "true".equals(System.getenv("SLIPSTREAM_FULL_TESTS"));
  }

  public static Path copy(String name, Path to) throws IOException {
    org.apache.commons.io.FileUtils.copyDirectory(folder(name).toFile(), to.toFile());
    return to;
  }

  public static List<String> texts() throws IOException {
    return JSON.readValue(
        SAVED.resolve("texts.json").toFile(), new TypeReference<List<String>>() {});
  }

  public static float[][] expected(String name) throws IOException {
    return JSON.readValue(folder(name).resolve("expected.json").toFile(), float[][].class);
  }

  static EncoderFolder open(Path folder, TextTask task, Map<String, String> options)
      throws IOException {
    return new EncoderFolder(new LocalModelFolder(folder), "", task, TextOptions.parse(options));
  }

  /** The distance as a share of the expected length. At 0.014 the cosine is still 0.9999. */
  public static double error(float[] actual, float[] expected) {
    assertThat(actual).hasSameSizeAs(expected);
    double distance = 0;
    double length = 0;
    for (int i = 0; i < actual.length; i++) {
      distance += Math.pow(actual[i] - expected[i], 2);
      length += Math.pow(expected[i], 2);
    }
    return Math.sqrt(distance / length);
  }
}
