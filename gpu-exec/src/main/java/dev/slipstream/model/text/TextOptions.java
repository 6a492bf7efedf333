package dev.slipstream.model.text;

import dev.slipstream.model.onnx.ModelFolder;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a call says in place of its folder. */
public record TextOptions(
    Optional<String> prompt,
    Optional<Pooling> pooling,
    Optional<Integer> maxLength,
    Optional<Boolean> normalize,
    Optional<Integer> truncateDim,
    Optional<String> file) {

  /**
   * Reads options by their names in lower case.
   *
   * @throws IllegalArgumentException for a value that its option does not have
   */
  public static TextOptions parse(Map<String, String> named) {
    String poolings =
        Stream.of(Pooling.values()).map(each -> "'" + each + "'").collect(Collectors.joining(", "));
    return new TextOptions(
        Optional.ofNullable(named.get("prompt")),
        read(named, "pooling", "one of " + poolings, Pooling::named),
        read(named, "max_length", "a positive whole number", TextOptions::count),
        read(named, "normalize", "true or false", TextOptions::flag),
        read(named, "truncate_dim", "a positive whole number", TextOptions::count),
        read(
            named,
            "file",
            "a path within the model's folder",
            path ->
                Optional.of(path)
                    .filter(any -> !path.isEmpty() && !ModelFolder.leadsOutside(path))));
  }

  private static <T> Optional<T> read(
      Map<String, String> named, String name, String kind, Function<String, Optional<T>> parser) {
    return Optional.ofNullable(named.get(name))
        .map(
            value ->
                parser
                    .apply(value)
                    .orElseThrow(
                        () ->
                            new IllegalArgumentException(
                                "%s must be %s, not '%s'".formatted(name, kind, value))));
  }

  private static Optional<Integer> count(String value) {
    return Optional.of(value)
        .filter(digits -> digits.matches("[1-9][0-9]{0,8}"))
        .map(Integer::valueOf);
  }

  private static Optional<Boolean> flag(String value) {
    return Optional.of(value).filter(word -> word.matches("(?i)true|false")).map(Boolean::valueOf);
  }
}
