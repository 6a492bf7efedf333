package dev.slipstream.gpu.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.types.StringType;

/**
 * A call's arguments. Those with a name, such as {@code pooling => 'cls'}, are its options.
 *
 * @param options by name, with names and values in lower case
 */
record Arguments(List<Expression> positional, Map<String, String> options) {
  /** An option whose values are the constants of an enum, as words in any case. */
  record Choice<E extends Enum<E>>(String name, List<E> values) {
    Optional<E> in(Map<String, String> options) {
      return values.stream().filter(value -> word(value).equals(options.get(name))).findFirst();
    }

    @Override
    public String toString() {
      return name
          + " => '"
          + String.join("' or '", values.stream().map(Choice::word).toList())
          + "'";
    }

    private static String word(Enum<?> value) {
      return value.name().toLowerCase(Locale.ROOT);
    }
  }

  /**
   * Refuses any option but the function's {@code choice}, and any value that this does not have.
   */
  static Arguments of(String function, List<Expression> all, Choice<?> choice) {
    List<Expression> positional = new ArrayList<>();
    Map<String, String> options = new TreeMap<>();
    for (Expression argument : all) {
      if (!(argument instanceof NamedArgumentExpression named)) {
        positional.add(argument);
        continue;
      }
      String name = named.key().toLowerCase(Locale.ROOT);
      String value = constantText(named.value()).orElse("").toLowerCase(Locale.ROOT);
      if (options.put(name, value) != null) {
        throw Refusal.of(function + " is given " + name + " twice");
      }
      if (!name.equals(choice.name) || choice.in(options).isEmpty()) {
        throw Refusal.of(function + " takes the option " + choice + ", not " + named.sql());
      }
    }
    return new Arguments(positional, options);
  }

  /** Stripped. Empty for a null, and for anything that is no constant string. */
  static Optional<String> constantText(Expression argument) {
    boolean isText = argument.foldable() && argument.dataType() instanceof StringType;
    return Optional.ofNullable(isText ? argument.eval(null) : null)
        .map(value -> value.toString().strip());
  }

  Arguments withoutFirst() {
    return new Arguments(positional.subList(1, positional.size()), options);
  }
}
