package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelFolder;
import dev.slipstream.model.onnx.OnnxModel;
import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Reads a folder as sentence-transformers, transformers or Optimum saves it. A fault names its
 * file.
 */
public final class EncoderFolder {
  /** The name of the tokenizer among a model's files. */
  public static final String TOKENIZER = "tokenizer.json";

  private static final String SUBFOLDER = "onnx/";
  private static final List<String> INPUTS =
      List.of(EncoderConfig.IDS, EncoderConfig.MASK, EncoderConfig.TYPES, EncoderConfig.POSITIONS);

  /**
   * A model of text, ready to run.
   *
   * @param files by name, what an executor needs beside the ONNX file
   */
  public record Encoder(EncoderConfig config, Map<String, byte[]> files) {}

  private final ModelFolder folder;
  private final TextTask task;
  private final TextOptions options;
  private final ModulesFile modules;
  private final String model;

  /**
   * Finds the ONNX file.
   *
   * @param within where the user's path points: nothing, {@code onnx/}, or an ONNX file
   */
  public EncoderFolder(ModelFolder folder, String within, TextTask task, TextOptions options)
      throws IOException {
    this.folder = folder;
    this.task = task;
    this.options = options;
    modules = ModulesFile.in(folder, task);
    model = findModel(within);
  }

  /** Whether a folder is only the part of the one above it that holds the ONNX files. */
  public static boolean belongsTo(String name, ModelFolder folder, ModelFolder above)
      throws IOException {
    return SUBFOLDER.equalsIgnoreCase(name + "/")
        && !ModulesFile.saysPooling(folder)
        && (ModulesFile.saysPooling(above) || (above.has(TOKENIZER) && !folder.has(TOKENIZER)));
  }

  /** The task that a folder's model is for. Empty if it is not a model of text. */
  public static Optional<TextTask> taskOf(ModelFolder folder) throws IOException {
    JsonFile config = JsonFile.optional(folder, "config.json");
    if (folder.has(ModulesFile.FILE)
        && JsonFile.required(folder, ModulesFile.FILE).items().size() > 1) {
      return Optional.of(TextTask.EMBED);
    }
    if (config.part("architectures").items().stream()
        .anyMatch(name -> name.asText().endsWith("ForSequenceClassification"))) {
      return Optional.of(
          config.part("id2label").keys().size() == 1 || config.has("sentence_transformers")
              ? TextTask.RERANK
              : TextTask.CLASSIFY);
    }
    boolean hasText =
        folder.has(TOKENIZER) || folder.has(SUBFOLDER + TOKENIZER) || config.has("vocab_size");
    return Optional.of(TextTask.EMBED).filter(any -> hasText);
  }

  private String findModel(String within) throws IOException {
    if (!within.isEmpty() && !within.endsWith("/")) {
      if (options.file().isPresent()) {
        throw new IOException("both its path and file => name an ONNX file; leave one out");
      }
      return within;
    }
    List<String> places =
        within.isEmpty()
            ? List.of(modules.transformer(), modules.transformer() + SUBFOLDER)
            : List.of(within);
    if (options.file().isPresent()) {
      for (String place : Stream.concat(Stream.of(within), places.stream()).toList()) {
        if (folder.has(place + options.file().get())) {
          return place + options.file().get();
        }
      }
      throw new IOException("it has no " + within + options.file().get());
    }
    Optional<String> found = folder.findOnnxFile(places, "choose one with file => '...'");
    if (found.isEmpty() && ExportAdvice.hasPyTorchWeights(folder, modules.transformer())) {
      throw new IOException(
          "it has PyTorch weights and no ONNX file; " + ExportAdvice.of(task, folder));
    }
    return found.orElseThrow(
        () ->
            new IOException(
                "it has no ONNX file, such as "
                    + places.get(places.size() - 1)
                    + ModelFolder.USUAL_FILE));
  }

  public String modelFile() {
    return model;
  }

  /** The {@code graph} is that of {@link #modelFile}. */
  public Encoder read(OnnxModel graph) throws IOException {
    int texts = task.texts();
    ModelSignature signature = graph.signature();
    checkInputs(signature.inputs());
    JsonFile config = ofTransformer("config.json");
    JsonFile settings = ofTransformer("tokenizer_config.json");
    JsonFile tokenizer = JsonFile.required(folder, placeOf(TOKENIZER));
    checkTruncationSide(settings, tokenizer);
    JsonFile transformer = ofLibrary(placeOf("sentence_bert_config.json"));
    if (transformer.part("modality_config").has("message")
        || !transformer.part("processing_kwargs").keys().isEmpty()) {
      throw transformer.fault(
          "asks for a chat template or has processing_kwargs, which are not supported");
    }
    JsonFile library = ofLibrary("config_sentence_transformers.json");
    SequenceLimits limits = new SequenceLimits(config, EncoderConfig.fixed(signature.inputs(), 1));
    int length =
        options.maxLength().isPresent()
            ? limits.check(options.maxLength().get())
            : limits.savedLength(transformer, settings, tokenizer);
    TokenizerConfig tokens =
        new TokenizerConfig(
            texts,
            length,
            prompt(library),
            // sentence-transformers stopped stripping texts when it began to save this key.
            task == TextTask.EMBED && !transformer.has("modality_config"),
            transformer.flag("do_lower_case", false));
    byte[] prepared = TokenizerFile.prepare(tokenizer, settings, texts);
    int promptTokens;
    // Also so that a broken tokenizer fails the analysis, and not a task.
    try (Tokenizer opened = Tokenizer.open(prepared, tokens)) {
      promptTokens = opened.promptTokens();
      if (settings.flag("add_eos_token", false) && !opened.endsInSpecialToken()) {
        throw settings.fault(
            "has add_eos_token, and "
                + TOKENIZER
                + " adds none; load and save the tokenizer with transformers");
      }
    }
    Map<String, byte[]> files = new TreeMap<>(Map.of(TOKENIZER, prepared));
    Head head =
        switch (task) {
          case EMBED ->
              new EmbeddingHeadReader(folder, modules, model, graph, options)
                  .read(library, promptTokens, files);
          case RERANK -> ScoreHead.forReranking(config, library, signature);
          case CLASSIFY -> ScoreHead.forClassifying(config, signature);
        };
    boolean typed =
        !settings.has("model_input_names")
            || settings.part("model_input_names").items().stream()
                .anyMatch(name -> name.asText().equals(EncoderConfig.TYPES));
    return new Encoder(
        new EncoderConfig(
            signature.inputs(), tokens, limits.paddingId(), limits.firstPosition(), typed, head),
        files);
  }

  /** As in transformers, the settings overrule the tokenizer's own file. */
  private static void checkTruncationSide(JsonFile settings, JsonFile tokenizer)
      throws IOException {
    Optional<String> side = settings.text("truncation_side");
    if (side.isPresent() && !side.get().equals("right")) {
      throw settings.fault("has a truncation_side other than right, which is not supported");
    }
    if (side.isEmpty()
        && tokenizer.part("truncation").part("direction").asText().equalsIgnoreCase("left")) {
      throw tokenizer.fault("truncates on the left, which is not supported");
    }
  }

  private void checkInputs(List<ModelPort> inputs) throws IOException {
    for (ModelPort input : inputs) {
      if (!INPUTS.contains(input.name())
          || input.shape().rank() != 2
          || (input.type() != ElementType.INT64 && input.type() != ElementType.INT32)) {
        throw new IOException(
            "%s has the input %s of %s %s, and %s gives integers of [batch, length] to %s"
                .formatted(
                    model, input.name(), input.type(), input.shape(), task.functionName(), INPUTS));
      }
    }
    for (String needed : List.of(EncoderConfig.IDS, EncoderConfig.MASK)) {
      if (inputs.stream().noneMatch(input -> input.name().equals(needed))) {
        throw new IOException(model + " has no input " + needed);
      }
    }
  }

  private String prompt(JsonFile library) throws IOException {
    JsonFile prompts = library.part("prompts");
    if (options.prompt().isEmpty()) {
      Optional<String> name = library.text("default_prompt_name");
      return name.isEmpty()
          ? ""
          : prompts
              .text(name.get())
              .orElseThrow(() -> library.fault("lacks its default prompt, " + name.get()));
    }
    String asked = options.prompt().get();
    if (asked.isEmpty()) {
      return "";
    }
    List<String> names =
        prompts.keys().stream()
            .filter(prompts.has(asked) ? asked::equals : asked::equalsIgnoreCase)
            .toList();
    if (names.size() != 1) {
      throw library.fault(
          "names the prompts %s, and not '%s'; put any other before the text with concat()"
              .formatted(prompts.keys(), asked));
    }
    return prompts.text(names.get(0)).orElse("");
  }

  /** Optimum saves the transformer's files beside the ONNX file. */
  private String placeOf(String file) throws IOException {
    String listed = modules.transformer() + file;
    String beside = model.substring(0, model.lastIndexOf('/') + 1) + file;
    return !folder.has(listed) && folder.has(beside) ? beside : listed;
  }

  private JsonFile ofTransformer(String file) throws IOException {
    return JsonFile.optional(folder, placeOf(file));
  }

  /** A file of sentence-transformers, which the classification pipeline does not read. */
  private JsonFile ofLibrary(String file) throws IOException {
    return task == TextTask.CLASSIFY ? JsonFile.empty(file) : JsonFile.optional(folder, file);
  }
}
