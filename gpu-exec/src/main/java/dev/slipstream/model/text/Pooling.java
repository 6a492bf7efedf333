package dev.slipstream.model.text;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * How the tokens' vectors become one. Several are joined in this order, unless a list gives
 * another.
 */
public enum Pooling {
  CLS("cls", "cls_token"),
  MAX("max", "max_tokens"),
  MEAN("mean", "mean_tokens"),
  MEAN_SQRT_LEN("mean_sqrt_len_tokens", "mean_sqrt_len_tokens"),
  WEIGHTED_MEAN("weightedmean", "weightedmean_tokens"),
  LAST_TOKEN("lasttoken", "lasttoken");

  private static final String MODE = "pooling_mode";

  private final String word;
  private final String flag;

  Pooling(String word, String flag) {
    this.word = word;
    this.flag = flag;
  }

  /** By either of sentence-transformers' names, in any case and with or without underscores. */
  static Optional<Pooling> named(String name) {
    UnaryOperator<String> letters = text -> text.toLowerCase(Locale.ROOT).replaceAll("[\\s_-]", "");
    return Stream.of(values())
        .filter(
            each ->
                Stream.of(each.word, each.flag).map(letters).anyMatch(letters.apply(name)::equals))
        .findFirst();
  }

  /** Reads a Pooling module's config.json, in which mean is on unless it says otherwise. */
  static List<Pooling> listedIn(JsonFile config) throws IOException {
    List<String> names = new ArrayList<>();
    config.part(MODE).items().forEach(item -> names.add(item.asText()));
    if (names.isEmpty()) {
      config.text(MODE).ifPresent(names::add);
    }
    if (names.isEmpty()) {
      Set<String> keys = new LinkedHashSet<>();
      Stream.of(values()).forEach(each -> keys.add(MODE + "_" + each.flag));
      keys.addAll(config.keys());
      for (String key : keys) {
        if (key.startsWith(MODE + "_") && config.flag(key, key.equals(MODE + "_" + MEAN.flag))) {
          names.add(key.substring(MODE.length() + 1));
        }
      }
      if (names.size() > 1 && !config.has(MODE + "_" + MEAN.flag)) {
        throw config.fault(
            "asks for "
                + names
                + " or, to newer libraries, not for the mean; set "
                + MODE
                + "_"
                + MEAN.flag);
      }
    }
    List<Pooling> poolings = names.stream().flatMap(name -> named(name).stream()).toList();
    if (poolings.isEmpty() || poolings.size() < names.size()) {
      throw config.fault("asks for the pooling " + names + ", and there are " + List.of(values()));
    }
    return poolings;
  }

  @Override
  public String toString() {
    return word;
  }
}
