package dev.slipstream.model.text;

import java.util.List;
import java.util.Locale;

/** What is asked of a model of text, and so which library's answer is due. */
public enum TextTask {
  /** That of sentence-transformers' {@code SentenceTransformer.encode}. */
  EMBED(List.of("prompt", "pooling", "max_length", "normalize", "truncate_dim", "file")),

  /** That of its {@code CrossEncoder.predict}. */
  RERANK(List.of("prompt", "max_length", "file")),

  /** That of transformers' text-classification pipeline. */
  CLASSIFY(List.of("max_length", "file"));

  @SuppressWarnings("ImmutableEnumChecker") // Made by List.of.
  private final List<String> options;

  TextTask(List<String> options) {
    this.options = options;
  }

  /** In a row. */
  public int texts() {
    return this == RERANK ? 2 : 1;
  }

  public String functionName() {
    return name().toLowerCase(Locale.ROOT) + "_text";
  }

  /** The names of the {@link TextOptions} that it takes. */
  public List<String> options() {
    return options;
  }
}
