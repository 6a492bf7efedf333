package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.onnx.OnnxModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A copy of a tiny model's folder, to change and to read. */
abstract class FolderFixture {
  @TempDir Path folder;
  static final String INPUTS = "in input_ids INT64 ?,?; in attention_mask INT64 ?,?; ";

  final Map<String, String> options = new HashMap<>();
  TextTask task = TextTask.EMBED;
  OnnxModel graph;

  @BeforeEach
  void copyBert() throws IOException {
    use("bert");
  }

  void use(String name) throws IOException {
    FileUtils.cleanDirectory(folder.toFile());
    task =
        name.equals("cross-encoder")
            ? TextTask.RERANK
            : name.equals("classifier") ? TextTask.CLASSIFY : TextTask.EMBED;
    graph =
        OnnxModel.load(
            folder.resolve(Encoders.open(Encoders.copy(name, folder), task, Map.of()).modelFile()));
  }

  void useGraph(String text) throws IOException {
    graph = OnnxModel.load(ModelText.write(Files.createDirectories(folder.resolve("other")), text));
  }

  Tokenizer openTokenizer() throws IOException {
    EncoderFolder.Encoder encoder = readAll();
    return Tokenizer.open(encoder.files().get(EncoderFolder.TOKENIZER), encoder.config().tokens());
  }

  EncoderFolder.Encoder readAll() throws IOException {
    return Encoders.open(folder, task, options).read(graph);
  }

  /** The head, and the maximum length. */
  String read() throws IOException {
    EncoderFolder.Encoder encoder = readAll();
    TokenizerConfig tokens = encoder.config().tokens();
    try (Tokenizer tokenizer =
        Tokenizer.open(encoder.files().get(EncoderFolder.TOKENIZER), tokens)) {
      List<String> row = Collections.nCopies(tokens.texts(), "The cat, é 東京 [x] <s> ".repeat(9));
      assertThat(tokenizer.encode(row).ids().length).isLessThanOrEqualTo(tokens.maxLength());
    }
    return encoder.config().head() + "; " + tokens.maxLength();
  }

  void write(String file, String json) throws IOException {
    Files.writeString(
        folder.resolve(file), json.replace('`', '"').replace("@", "sentence_transformers.models."));
  }

  void delete(String... files) throws IOException {
    for (String file : files) {
      Files.delete(folder.resolve(file));
    }
  }
}
