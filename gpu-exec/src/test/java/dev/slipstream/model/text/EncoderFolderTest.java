package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EncoderFolderTest {
  @TempDir Path folder;
  private ModelSignature signature;
  private Optional<EncoderConfig.Pooling> asked = Optional.empty();

  @BeforeEach
  void copyBert() throws IOException {
    signature =
        OnnxModel.load(Encoders.copy("bert", folder).resolve("onnx/model.onnx")).signature();
  }

  private EncoderConfig read() throws IOException {
    EncoderFolder files = Encoders.open(folder);
    EncoderConfig encoder = files.encoder(signature, asked);
    try (Tokenizer tokenizer = Tokenizer.open(files.tokenizer(), encoder)) {
      assertThat(tokenizer.idsOf("The cat, é 東京 [x] <s> ".repeat(9)).length)
          .isLessThanOrEqualTo(encoder.maxLength());
    }
    return encoder;
  }

  private void write(String file, String json) throws IOException {
    Files.writeString(
        folder.resolve(file), json.replace('`', '"').replace("@", "sentence_transformers.models."));
  }

  private void delete(String... files) throws IOException {
    for (String file : files) {
      Files.delete(folder.resolve(file));
    }
  }

  @Test
  void withoutItsFilesAFolderIsNormalizedAndItsPoolingIsNeverGuessed() throws IOException {
    assertThat(read())
        .extracting(EncoderConfig::pooling, EncoderConfig::maxLength)
        .containsExactly(EncoderConfig.Pooling.CLS, 40);
    delete("modules.json", "sentence_bert_config.json");
    write("tokenizer_config.json", "{`model_max_length`: 1000000000000000019884624838656}");
    assertThat(read())
        .extracting(EncoderConfig::pooling, EncoderConfig::maxLength)
        .containsExactly(EncoderConfig.Pooling.CLS, 42);
    delete(
        "1_Pooling/config.json",
        "config.json",
        "tokenizer_config.json",
        "config_sentence_transformers.json");
    assertThatThrownBy(this::read).hasMessageContaining("pooling => 'cls'");
    ModelPort pooled = new ModelPort("sentence_embedding", ElementType.FLOAT, Shape.of(1, 16));
    signature = new ModelSignature(signature.inputs(), List.of(signature.outputs().get(0), pooled));
    assertThat(read())
        .extracting(EncoderConfig::pooling, EncoderConfig::normalized)
        .containsExactly(EncoderConfig.Pooling.OWN, false);
    asked = Optional.of(EncoderConfig.Pooling.MEAN);
    assertThat(read())
        .extracting(EncoderConfig::pooling, EncoderConfig::normalized)
        .containsExactly(EncoderConfig.Pooling.MEAN, true);
  }

  @ParameterizedTest
  @CsvSource({"bert, 1, 40", "roberta, 1, 38", "xlm-roberta, 0, 39", "mpnet, null, 38"})
  void aTextIsCutToThePositionsThatItsModelCanUse(String type, String padding, int length)
      throws IOException {
    write(
        "config.json",
        "{`model_type`: `%s`, `pad_token_id`: %s, `max_position_embeddings`: 40}"
            .formatted(type, padding));
    assertThat(read().maxLength()).isEqualTo(length);
  }

  @Test
  void filesAsWindowsOrANewerLibrarySavesThem() throws IOException {
    write("sentence_bert_config.json", "\ufeff{\r\n`max_seq_length`: 12\r\n}\r\n");
    write(
        "tokenizer.json",
        "\ufeff" + Files.readString(folder.resolve("tokenizer.json")).replace("\n", "\r\n"));
    write("1_Pooling/config.json", "{`pooling_mode`: ` Mean `}");
    write(
        "modules.json",
        "[{`type`: `sentence_transformers.base.modules.transformer.Transformer`},"
            + " {`type`: `sentence_transformers.sentence_transformer.modules.pooling.Pooling`, `path`: `1_Pooling`}]");
    assertThat(read())
        .extracting(EncoderConfig::pooling, EncoderConfig::normalized, EncoderConfig::maxLength)
        .containsExactly(EncoderConfig.Pooling.MEAN, false, 12);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      modules.json | [{`type`: `@Transformer`}, {`type`: `@Pooling`}, {`type`: `@Dense`}] | sentence_transformers.models.Dense
      modules.json | [{`type`: `@Transformer`}, {`type`: `@Normalize`}, {`type`: `@Pooling`}] | models.Normalize
      modules.json | [{`type`: `custom_st.Transformer`}, {`type`: `@Pooling`}] | custom_st.Transformer
      modules.json | [{`type`: `@Transformer`}] | lists no Pooling
      modules.json | [{`type`: `@Transformer`, `path`: `../other`}] | outside
      modules.json | [{`type`: `@Transformer`} | is not JSON
      1_Pooling/config.json | {`pooling_mode_max_tokens`: true, `pooling_mode_mean_tokens`: false} | max_tokens
      1_Pooling/config.json | {`pooling_mode_cls_token`: true} | [mean_tokens, cls_token]
      1_Pooling/config.json | {`pooling_mode_cls_token`: `yes`} | not true or false
      sentence_bert_config.json | {`max_seq_length`: 0} | not a positive number
      sentence_bert_config.json | {`max_seq_length`: 40000} | limit of 32768
      sentence_bert_config.json | [] | no JSON object
      config.json | {`model_type`: `roberta`, `max_position_embeddings`: 2} | pad_token_id
          tokenizer_config.json | {`truncation_side`: `left`} | truncation_side
      config_sentence_transformers.json | {`default_prompt_name`: `query`} | lacks its default prompt
      config_sentence_transformers.json | {`truncate_dim`: 8} | truncate_dim
      tokenizer.json | version https://git-lfs.github.com/spec/v1 | is not JSON
      tokenizer.json | {`model`: {}} | is no tokenizer
      tokenizer.json | {`normalizer`: {`type`: `Precompiled`, `precompiled_charsmap`: null}} | precompiled_charsmap
      """)
  void aFaultIsToldWithItsFile(String file, String content, String fault) throws IOException {
    write(file, content);
    assertThatThrownBy(this::read)
        .isInstanceOf(IOException.class)
        .hasMessageStartingWith(file)
        .hasMessageContaining(fault);
  }

  @ParameterizedTest
  @ValueSource(strings = {"tokenizer.json", "onnx/model.onnx", "1_Pooling/config.json"})
  void aMissingFileIsNamed(String file) throws IOException {
    delete(file);
    assertThatThrownBy(this::read).isInstanceOf(IOException.class).hasMessageContaining(file);
  }

  @Test
  void aModelsOwnLengthBindsAndOtherInputsAreRefused() throws IOException {
    List<ModelPort> fixed =
        signature.inputs().stream()
            .map(port -> new ModelPort(port.name(), ElementType.INT32, Shape.of(1, 20)))
            .toList();
    signature = new ModelSignature(fixed, signature.outputs());
    assertThat(read().maxLength()).isEqualTo(20);
    signature = new ModelSignature(fixed.subList(0, 1), signature.outputs());
    assertThatThrownBy(this::read).hasMessage("onnx/model.onnx has no input attention_mask");
    signature =
        new ModelSignature(
            List.of(new ModelPort("pixels", ElementType.FLOAT, Shape.of(1, 3))),
            signature.outputs());
    assertThatThrownBy(this::read).hasMessageContaining("the input pixels");
  }

  @Test
  void onlyTheStartOfAHugeTextIsRead() throws IOException {
    EncoderConfig encoder = read();
    try (Tokenizer tokenizer = Tokenizer.open(Encoders.open(folder).tokenizer(), encoder)) {
      assertThat(tokenizer.idsOf("a" + " ".repeat(9000) + "cat"))
          .isEqualTo(tokenizer.idsOf("a cat"));
      assertThatThrownBy(() -> tokenizer.idsOf("a" + " ".repeat(Tokenizer.MAX_CHARS) + "cat"))
          .hasMessageContaining("cut it with left()");
      assertThat(tokenizer.idsOf("cat 🎉".repeat(5_000_000)))
          .isEqualTo(tokenizer.idsOf("cat 🎉".repeat(50)));
    }
  }

  /** A panic of the tokenizer would end this JVM. */
  @ParameterizedTest
  @ValueSource(strings = {"bert", "roberta", "xlm-roberta"})
  void aDamagedFolderIsRefusedOrWorks(String name) throws IOException {
    Encoders.copy(name, folder);
    List<String> files =
        List.of(
            "tokenizer.json",
            "tokenizer.json",
            "tokenizer.json",
            "tokenizer.json",
            "modules.json",
            "1_Pooling/config.json",
            "sentence_bert_config.json",
            "config_sentence_transformers.json");
    JsonNode values =
        JsonFile.MAPPER.readTree(
            "[null, 0, -1, 1, 4000000000, 1.5, true, \"\", \"B\", \"##\", \"東\", \"Precompiled\", \"Sequence\", [], {}, [[]]]");
    Random random = new Random(name.hashCode());
    int rounds = Integer.getInteger("slipstream.fuzzRounds", 1000);
    int refused = 0;
    for (int round = 0; round < rounds; round++) {
      Path file = folder.resolve(files.get(random.nextInt(files.size())));
      byte[] original = Files.readAllBytes(file);
      JsonNode root = JsonFile.MAPPER.readTree(original);
      damage(root, values.get(random.nextInt(values.size())), random);
      Files.writeString(file, root.toString());
      try {
        read();
      } catch (IOException | IllegalArgumentException e) {
        assertThat(e).hasMessageFindingMatch("\\.(json|onnx)");
        refused++;
      }
      Files.write(file, original);
    }
    assertThat(refused).isBetween(rounds / 10, rounds * 9 / 10);
  }

  private static void damage(JsonNode node, JsonNode value, Random random) {
    List<String> keys = new ArrayList<>();
    node.fieldNames().forEachRemaining(keys::add);
    int index = random.nextInt(node.size());
    JsonNode child = node.isArray() ? node.get(index) : node.get(keys.get(index));
    if (!child.isEmpty() && random.nextInt(8) > 0) {
      damage(child, value, random);
    } else if (node instanceof ArrayNode array) {
      array.set(index, value);
    } else if (random.nextInt(8) == 0) {
      ((ObjectNode) node).remove(keys.get(index));
    } else {
      ((ObjectNode) node).set(keys.get(index), value);
    }
  }
}
