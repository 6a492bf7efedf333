package dev.slipstream.model.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EncoderFolderTest extends FolderFixture {
  @Test
  void withoutItsFilesAFolderIsNormalizedAndItsPoolingIsNeverGuessed() throws IOException {
    assertThat(read()).isEqualTo("[cls] pooling, Normalize; 40");
    delete("modules.json", "sentence_bert_config.json");
    write("tokenizer_config.json", "{`model_max_length`: 1000000000000000019884624838656}");
    assertThat(read()).isEqualTo("[cls] pooling, Normalize; 42");

    delete(
        "1_Pooling/config.json",
        "config.json",
        "tokenizer_config.json",
        "config_sentence_transformers.json");
    assertThatThrownBy(this::read).hasMessageContaining("pooling => 'cls'");
    useGraph(INPUTS + "out token_embeddings FLOAT ?,?,16; out sentence_embedding FLOAT ?,16");
    assertThat(read()).isEqualTo("its own sentence_embedding; 512");
    options.put("pooling", "Last_Token");
    assertThat(read()).isEqualTo("[lasttoken] pooling, Normalize; 512");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
      bert | normalize | False | [cls] pooling; 40
      bert | max_length | 42 | [cls] pooling, Normalize; 42
      bert | max_length | 43 | at most 42 tokens
      bert | max_length | 2 | leave no room
      bert | max_length | 1.5 | a positive whole number, not '1.5'
      bert | truncate_dim | 4 | [cls] pooling, Normalize, Truncate; 40
      bert | file | ../model.onnx | a path within
      bert | file | other.onnx | it has no other.onnx
      roberta | max_length | 41 | at most 40 tokens
      xlm-roberta | prompt | passage | and not 'passage'
      poolings-and-dense | normalize | true | DenseLayer, DenseLayer, Truncate, Normalize; 40
      prompt-left-out | pooling | cls | include_prompt
      dense-in-graph | normalize | false | normalizes its vector itself
      dense-in-graph | pooling | mean | no output of floats for each token
      dense-after-graph | normalize | false | its own vector, DenseLayer; 40
      cross-encoder | max_length | 4 | leave no room
      cross-encoder | max_length | 5 | Sigmoid; 5
      """)
  void anOptionIsFollowedOrRefused(String name, String option, String value, String outcome)
      throws IOException {
    use(name);
    options.put(option, value);
    String told;
    try {
      told = read();
    } catch (IOException | IllegalArgumentException e) {
      told = e.getMessage();
    }
    assertThat(told).contains(outcome);
  }

  @Test
  void aPromptIsChosenByNameOrTurnedOff() throws IOException {
    use("xlm-roberta");
    write(
        "config_sentence_transformers.json",
        "{`prompts`: {`query`: `q: `, `Doc`: `d: `}, `default_prompt_name`: `query`}");
    assertThat(readAll().config().tokens().prompt()).isEqualTo("q: ");
    options.put("prompt", "DOC");
    assertThat(readAll().config().tokens().prompt()).isEqualTo("d: ");
    options.put("prompt", "");
    assertThat(readAll().config().tokens().prompt()).isEmpty();
  }

  @Test
  void theOnlyOnnxFileIsTakenAndPyTorchsWeightsGetACommand() throws IOException {
    Files.move(folder.resolve("onnx/model.onnx"), folder.resolve("onnx/small.ONNX"));
    assertThat(Encoders.open(folder, task, options).modelFile()).isEqualTo("onnx/small.ONNX");
    write("large.onnx", "");
    assertThatThrownBy(this::read)
        .hasMessageContainingAll("[large.onnx, onnx/small.ONNX]", "file =>");
    options.put("file", "small.ONNX");
    assertThat(Encoders.open(folder, task, options).modelFile()).isEqualTo("onnx/small.ONNX");

    Path weights = Files.createDirectory(folder.resolve("it's"));
    Files.createFile(weights.resolve("model.safetensors"));
    assertThatThrownBy(() -> Encoders.open(weights, TextTask.EMBED, Map.of()))
        .hasMessageContaining("backend=\"onnx\"")
        .hasMessageEndingWith(folder + "/it'\\''s'");
    assertThatThrownBy(() -> Encoders.open(weights, TextTask.RERANK, Map.of()))
        .hasMessageContaining("optimum-cli export onnx");
  }

  @Test
  void aGraphsDenseModuleIsNeverLost() throws IOException {
    use("dense-in-graph");
    useGraph(
        INPUTS
            + "w = weights 16,16; p = Cast input_ids to=1; sentence_embedding = MatMul p w; out token_embeddings FLOAT ?,?,16; out sentence_embedding FLOAT ?,16");
    options.put("pooling", "mean");
    assertThat(read()).isEqualTo("[mean] pooling, DenseLayer, Normalize; 40");
    delete("modules.json");
    assertThatThrownBy(this::read).hasMessageContaining("ends in a Dense module");
    options.clear();
    assertThat(read()).isEqualTo("its own sentence_embedding; 40");
  }

  @Test
  void whatTransformersReadsBesideTheTokenizerCounts() throws IOException {
    delete("sentence_bert_config.json");
    write("config.json", "{`max_position_embeddings`: 40960}");
    List<List<Integer>> ids = new ArrayList<>();
    for (boolean lower : List.of(true, false)) {
      write(
          "tokenizer_config.json", "{`do_lower_case`: " + lower + ", `model_max_length`: 131072}");
      try (Tokenizer tokenizer = openTokenizer()) {
        ids.add(IntStream.of(tokenizer.encode(List.of("CAT")).ids()).boxed().toList());
      }
    }
    assertThat(ids).doesNotHaveDuplicates();
    assertThat(read()).endsWith("; 32768");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
      cross-encoder | {`sbert_ce_default_activation_function`: `torch.nn.modules.linear.Identity`} | Identity
      cross-encoder | {`sentence_transformers`: {`activation_fn`: `torch.nn.Tanh`}, `sbert_ce_default_activation_function`: `torch.nn.Identity`} | Tanh
      classifier | {`problem_type`: `regression`} | Identity over the labels [LABEL_0, LABEL_1, LABEL_2]
      """)
  void theActivationIsTheFolders(String name, String config, String head) throws IOException {
    use(name);
    write("config.json", config);
    assertThat(read()).isEqualTo(head + "; 40");
  }

  @Test
  void aModelForAnotherFunctionIsToldSo() throws IOException {
    use("classifier");
    write("config.json", "{`id2label`: {`0`: `a`, `1`: `b`, `2`: `a`}}");
    assertThatThrownBy(this::read).hasMessageContaining("id2label");
    task = TextTask.RERANK;
    assertThatThrownBy(this::read).hasMessageContaining("use classify_text");
    task = TextTask.EMBED;
    assertThatThrownBy(this::read).hasMessageContaining("for rerank_text or classify_text");
  }

  @ParameterizedTest
  @CsvSource({"bert, 1, 40", "roberta, 1, 38", "xlm-roberta, 0, 39", "mpnet, null, 38"})
  void aTextIsCutToThePositionsThatItsModelCanUse(String type, String padding, int length)
      throws IOException {
    write(
        "config.json",
        "{`model_type`: `%s`, `pad_token_id`: %s, `max_position_embeddings`: 40}"
            .formatted(type, padding));
    assertThat(read()).endsWith("; " + length);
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
    assertThat(read()).isEqualTo("[mean] pooling; 12");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      modules.json | [{`type`: `@Transformer`}, {`type`: `@Pooling`}, {`type`: `@LSTM`}] | sentence_transformers.models.LSTM
      modules.json | [{`type`: `@Transformer`}, {`type`: `@Normalize`}, {`type`: `@Pooling`}] | models.Normalize
      modules.json | [{`type`: `custom_st.Transformer`}, {`type`: `@Pooling`}] | custom_st.Transformer
      modules.json | [{`type`: `@Transformer`}] | lists no Pooling
      modules.json | [{`type`: `@Transformer`, `path`: `../other`}] | outside
      modules.json | [{`type`: `@Transformer`} | is not JSON
      1_Pooling/config.json | {`pooling_mode_median`: true} | [mean_tokens, median]
                1_Pooling/config.json | {`pooling_mode_cls_token`: true} | set pooling_mode_mean_tokens
          sentence_bert_config.json | {`modality_config`: {`message`: {}}} | chat template
          tokenizer_config.json | {`add_eos_token`: `yes`} | not true or false
          1_Pooling/config.json | {`pooling_mode_mean_tokens`: false} | the pooling []
      1_Pooling/config.json | {`pooling_mode_cls_token`: `yes`} | not true or false
      sentence_bert_config.json | {`max_seq_length`: 0} | not a positive number
      sentence_bert_config.json | {`max_seq_length`: 40000} | limit of 32768
      sentence_bert_config.json | [] | no JSON object
      config.json | {`model_type`: `roberta`, `max_position_embeddings`: 2} | pad_token_id
          tokenizer_config.json | {`truncation_side`: `left`} | truncation_side
      config_sentence_transformers.json | {`default_prompt_name`: `query`} | lacks its default prompt
      config_sentence_transformers.json | {`truncate_dim`: 0} | truncate_dim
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

  @Test
  void aTokenizerThatCutsOnTheLeftIsRefusedUnlessItsSettingsOverruleIt() throws IOException {
    Path file = folder.resolve("tokenizer.json");
    String left = "\"truncation\": {\"direction\": \"Left\", \"max_length\": 40}";
    Files.writeString(file, Files.readString(file).replace("\"truncation\": null", left));
    write("tokenizer_config.json", "{}");
    assertThatThrownBy(this::read).hasMessageContainingAll("tokenizer.json", "on the left");
    write("tokenizer_config.json", "{`truncation_side`: `right`}");
    assertThat(read()).endsWith("; 40");
  }

  @ParameterizedTest
  @ValueSource(strings = {"tokenizer.json", "onnx/model.onnx", "1_Pooling/config.json"})
  void aMissingFileIsNamed(String file) throws IOException {
    delete(file);
    assertThatThrownBy(this::read).isInstanceOf(IOException.class).hasMessageContaining(file);
  }

  @Test
  void aModelsOwnLengthBindsAndOtherInputsAreRefused() throws IOException {
    String output = "out last_hidden_state FLOAT ?,?,4";
    useGraph("in input_ids INT32 1,20; in attention_mask INT32 1,20;" + output);
    assertThat(read()).endsWith("; 20");
    useGraph(INPUTS + "out last_hidden_state FLOAT ?,4; out pooler_output FLOAT ?,4");
    assertThatThrownBy(this::read).hasMessageContaining("no output of floats for each token");
    useGraph("in input_ids INT32 1,20;" + output);
    assertThatThrownBy(this::read).hasMessage("onnx/model.onnx has no input attention_mask");
    useGraph("in pixels FLOAT 1,3;" + output);
    assertThatThrownBy(this::read).hasMessageContaining("the input pixels");
  }

  @Test
  void onlyTheStartOfAHugeTextIsRead() throws IOException {
    try (Tokenizer tokenizer = openTokenizer()) {
      Function<String, int[]> idsOf = text -> tokenizer.encode(List.of(text)).ids();
      assertThat(idsOf.apply("a" + " ".repeat(9000) + "cat")).isEqualTo(idsOf.apply("a cat"));
      assertThatThrownBy(() -> idsOf.apply("a" + " ".repeat(Tokenizer.MAX_CHARS) + "cat"))
          .hasMessageContaining("cut it with left()");
      assertThat(idsOf.apply("cat 🎉".repeat(5_000_000)))
          .isEqualTo(idsOf.apply("cat 🎉".repeat(50)));
    }
  }
}
