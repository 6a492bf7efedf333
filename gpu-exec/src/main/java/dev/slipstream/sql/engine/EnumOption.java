package dev.slipstream.sql.engine;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** An option whose values are the constants of an enum, as words in any case. */
public record EnumOption<E extends Enum<E>>(String name, List<E> values) {
  public Optional<E> in(Map<String, String> options) {
    return values.stream().filter(value -> word(value).equals(options.get(name))).findFirst();
  }

  @Override
  public String toString() {
    List<String> words = values.stream().map(EnumOption::word).toList();
    return name + " => '" + String.join("' or '", words) + "'";
  }

  private static String word(Enum<?> value) {
    return value.name().toLowerCase(Locale.ROOT);
  }
}
