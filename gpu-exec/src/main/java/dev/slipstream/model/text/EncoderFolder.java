package dev.slipstream.model.text;

import dev.slipstream.model.tensor.ElementType;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.ModelSignature;
import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Reads a folder as sentence-transformers or Optimum saves it. A fault names its file. */
public final class EncoderFolder {
  /** The folder's files, by their paths within it. */
  public interface FolderReader {
    boolean has(String file) throws IOException;

    byte[] read(String file) throws IOException;
  }

  public static final String MODEL = "model.onnx";

  private static final String TOKENIZER = "tokenizer.json";
  private static final String POSITIONS = "max_position_embeddings";
  private static final String POOLED = "sentence_embedding";
  private static final int USUAL_LENGTH = 512;
  private static final int LONGEST = 32_768;
  private static final List<String> INPUTS =
      List.of(EncoderConfig.IDS, EncoderConfig.MASK, EncoderConfig.TYPES);
  private static final List<String> HIDDEN = List.of("token_embeddings", "last_hidden_state");

  /** The kinds of model whose first position is the one after the id of their padding token. */
  private static final Set<String> OFFSET_POSITIONS =
      Set.of(
          "roberta",
          "roberta-prelayernorm",
          "xlm-roberta",
          "xlm-roberta-xl",
          "camembert",
          "mpnet",
          "longformer",
          "data2vec-text",
          "ibert",
          "luke",
          "xmod");

  private final FolderReader source;
  private final ModulesFile modules;
  private final JsonFile pooling;
  private final JsonFile tokenizer;
  private final String model;

  /** Takes {@code file} for the model if it is given, and else looks in the usual places. */
  public EncoderFolder(FolderReader source, Optional<String> file) throws IOException {
    this.source = source;
    modules =
        source.has(ModulesFile.FILE)
            ? ModulesFile.of(required(ModulesFile.FILE))
            : ModulesFile.UNLISTED;
    pooling = optional(modules.poolingFile());
    String atTop = modules.transformer() + MODEL;
    String below = modules.transformer() + "onnx/" + MODEL;
    model = file.orElse(source.has(atTop) ? atTop : below);
    if (!source.has(model)) {
      throw new IOException(
          file.isPresent() ? "it has no " + model : "it has neither " + atTop + " nor " + below);
    }
    tokenizer = required(ofTransformer(TOKENIZER));
  }

  /** Whether a folder is only the part of the one above it that holds the ONNX files. */
  public static boolean belongsTo(FolderReader folder, FolderReader above) throws IOException {
    return !saysPooling(folder)
        && (saysPooling(above) || (above.has(TOKENIZER) && !folder.has(TOKENIZER)));
  }

  private static boolean saysPooling(FolderReader folder) throws IOException {
    return folder.has(ModulesFile.FILE) || folder.has(ModulesFile.UNLISTED.poolingFile());
  }

  /** Optimum saves the transformer's files beside the ONNX file. */
  private String ofTransformer(String file) throws IOException {
    String listed = modules.transformer() + file;
    String beside = model.substring(0, model.lastIndexOf('/') + 1) + file;
    return !source.has(listed) && source.has(beside) ? beside : listed;
  }

  public String modelFile() {
    return model;
  }

  /** What {@link Tokenizer#open} takes. */
  public byte[] tokenizer() throws IOException {
    return TokenizerFile.prepare(tokenizer);
  }

  /**
   * The {@code signature} is that of {@link #modelFile}. A pooling that is {@code asked} for wins.
   */
  public EncoderConfig encoder(ModelSignature signature, Optional<EncoderConfig.Pooling> asked)
      throws IOException {

    checkInputs(signature.inputs());
    EncoderConfig.Pooling mode = asked.isPresent() ? asked.get() : pooling(signature.outputs());
    boolean isOwn = mode == EncoderConfig.Pooling.OWN;
    JsonFile transformer = optional(ofTransformer("sentence_bert_config.json"));
    return new EncoderConfig(
        signature.inputs(),
        isOwn ? POOLED : hidden(signature.outputs()),
        mode,
        modules.normalized() && (!isOwn || source.has(ModulesFile.FILE)),
        maxLength(transformer, EncoderConfig.fixed(signature.inputs(), 1)),
        transformer.flag("do_lower_case", false),
        prompt());
  }

  private EncoderConfig.Pooling pooling(List<ModelPort> outputs) throws IOException {
    if (source.has(modules.poolingFile())) {
      return ModulesFile.poolingOf(pooling);
    }
    if (floats(outputs).anyMatch(port -> port.name().equals(POOLED) && port.shape().rank() == 2)) {
      return EncoderConfig.Pooling.OWN;
    }
    throw new IOException(
        "it has no %s, and %s has no output %s, so its pooling is unknown; add pooling => 'mean' or pooling => 'cls', as the model's makers say"
            .formatted(modules.poolingFile(), model, POOLED));
  }

  private void checkInputs(List<ModelPort> inputs) throws IOException {
    for (ModelPort input : inputs) {
      if (!INPUTS.contains(input.name())
          || input.shape().rank() != 2
          || (input.type() != ElementType.INT64 && input.type() != ElementType.INT32)) {
        throw new IOException(
            "%s has the input %s of %s %s, and embed_text gives integers of [batch, length] to %s"
                .formatted(model, input.name(), input.type(), input.shape(), INPUTS));
      }
    }
    for (String needed : List.of(EncoderConfig.IDS, EncoderConfig.MASK)) {
      if (inputs.stream().noneMatch(input -> input.name().equals(needed))) {
        throw new IOException(model + " has no input " + needed);
      }
    }
  }

  private String hidden(List<ModelPort> outputs) throws IOException {
    String fault = model + " has no output of floats for each token, such as last_hidden_state";
    return Stream.concat(
            floats(outputs).filter(port -> HIDDEN.contains(port.name())),
            floats(outputs)
                .filter(port -> port.shape().rank() == 3 && !port.name().equals("logits")))
        .findFirst()
        .orElseThrow(() -> new IOException(fault))
        .name();
  }

  private static Stream<ModelPort> floats(List<ModelPort> ports) {
    return ports.stream().filter(port -> port.type() == ElementType.FLOAT);
  }

  private int maxLength(JsonFile transformer, long fixed) throws IOException {
    JsonFile settings = optional(ofTransformer("tokenizer_config.json"));
    if (!settings.text("truncation_side").orElse("right").equals("right")) {
      throw settings.fault("has a truncation_side other than right, which is not supported");
    }
    JsonFile config = optional(ofTransformer("config.json"));
    Optional<Double> length = transformer.count("max_seq_length");
    if (length.isPresent() && length.get() > LONGEST) {
      throw transformer.fault("has a max_seq_length above the limit of " + LONGEST);
    }
    if (length.isEmpty()) {
      length =
          Stream.of(settings.count("model_max_length"), config.count(POSITIONS))
              .flatMap(Optional::stream)
              .filter(limit -> limit <= LONGEST)
              .min(Double::compare);
    }
    if (length.isEmpty()) {
      length = tokenizer.part("truncation").count("max_length").filter(limit -> limit <= LONGEST);
    }
    if (fixed == 0 || fixed > LONGEST) {
      throw new IOException(
          model + " takes " + fixed + " tokens, and the limit is 1 to " + LONGEST);
    }
    long most = Math.min(usablePositions(config), fixed == Shape.ANY ? LONGEST : fixed);
    return (int) Math.min(length.map(Double::intValue).orElse(USUAL_LENGTH), most);
  }

  private static long usablePositions(JsonFile config) throws IOException {
    if (!OFFSET_POSITIONS.contains(config.text("model_type").orElse(""))) {
      return LONGEST;
    }
    long first = config.root().path("pad_token_id").asInt(1) + 1L;
    long usable =
        config.count(POSITIONS).map(all -> all.longValue() - first).orElse((long) LONGEST);
    if (usable < 1) {
      throw config.fault("has a pad_token_id that leaves none of its " + POSITIONS);
    }
    return usable;
  }

  private String prompt() throws IOException {
    JsonFile config = optional("config_sentence_transformers.json");
    if (config.count("truncate_dim").isPresent()) {
      throw config.fault("has a truncate_dim, which is not supported; remove it and use slice()");
    }
    Optional<String> name = config.text("default_prompt_name");
    if (name.isEmpty()) {
      return "";
    }
    String prompt =
        config
            .part("prompts")
            .text(name.get())
            .orElseThrow(() -> config.fault("lacks its default prompt, " + name.get()));
    if (!prompt.isEmpty() && !pooling.flag("include_prompt", true)) {
      throw pooling.fault("has include_prompt false, which is not supported with a default prompt");
    }
    return prompt;
  }

  private JsonFile required(String file) throws IOException {
    if (!source.has(file)) {
      throw new IOException("it has no " + file);
    }
    return JsonFile.parse(file, source.read(file));
  }

  private JsonFile optional(String file) throws IOException {
    JsonFile config =
        source.has(file) ? required(file) : new JsonFile(file, JsonFile.MAPPER.createObjectNode());
    if (!config.root().isObject()) {
      throw config.fault("holds no JSON object");
    }
    return config;
  }
}
