package dev.slipstream.model.text;

import dev.slipstream.model.tensor.Shape;
import java.io.IOException;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * How many tokens a model takes, and where their positions start.
 *
 * @param config the folder's {@code config.json}
 * @param fixed the length that the graph fixes, or {@link Shape#ANY}
 */
record SequenceLimits(JsonFile config, long fixed) {
  private static final String POSITIONS = "max_position_embeddings";
  private static final int USUAL_LENGTH = 512;
  private static final int LONGEST = 32_768;

  /** transformers writes 1e30 for none. */
  private static final int NO_LIMIT = Integer.MAX_VALUE;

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

  int paddingId() throws IOException {
    double vocabulary = config.count("vocab_size").orElse(0.0);
    return config
        .number("pad_token_id")
        .filter(id -> id >= 0 && id < vocabulary)
        .orElse(0.0)
        .intValue();
  }

  int firstPosition() throws IOException {
    if (!OFFSET_POSITIONS.contains(config.text("model_type").orElse(""))) {
      return 0;
    }
    return (int) (config.number("pad_token_id").orElse(1.0) + 1);
  }

  /** Refuses a length that a call asks for, if the model cannot take it. */
  int check(int asked) throws IOException {
    long most = Math.min(most(), config.count(POSITIONS).orElse((double) LONGEST).longValue());
    if (asked > most) {
      throw new IOException(
          "max_length is " + asked + ", and it takes at most " + most + " tokens");
    }
    return asked;
  }

  /**
   * What the folder says, in sentence_bert_config.json, tokenizer_config.json or tokenizer.json.
   */
  int savedLength(JsonFile transformer, JsonFile settings, JsonFile tokenizer) throws IOException {
    Optional<Double> length = transformer.count("max_seq_length");
    if (length.isPresent() && length.get() > LONGEST) {
      throw transformer.fault("has a max_seq_length above the limit of " + LONGEST);
    }
    if (length.isEmpty()) {
      length =
          Stream.of(settings.count("model_max_length"), config.count(POSITIONS))
              .flatMap(Optional::stream)
              .filter(limit -> limit < NO_LIMIT)
              .min(Double::compare);
    }
    if (length.isEmpty()) {
      length = tokenizer.part("truncation").count("max_length").filter(limit -> limit <= LONGEST);
    }
    return (int) Math.min(length.map(Double::intValue).orElse(USUAL_LENGTH), most());
  }

  private long most() throws IOException {
    if (fixed == 0 || fixed > LONGEST) {
      throw new IOException(
          "its ONNX file takes " + fixed + " tokens, and the limit is 1 to " + LONGEST);
    }
    long most = fixed == Shape.ANY ? LONGEST : fixed;
    int first = firstPosition();
    if (first == 0) {
      return most;
    }
    long usable = config.count(POSITIONS).map(all -> all.longValue() - first).orElse(most);
    if (usable < 1 || first < 0) {
      throw config.fault("has a pad_token_id that leaves none of its " + POSITIONS);
    }
    return Math.min(most, usable);
  }
}
