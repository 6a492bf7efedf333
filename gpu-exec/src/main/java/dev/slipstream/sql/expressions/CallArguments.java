package dev.slipstream.sql.expressions;

import dev.slipstream.sql.engine.EnumOption;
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
public record CallArguments(List<Expression> positional, Map<String, String> options) {
  /**
   * Refuses any option but the function's {@code option}, and any value that this does not have.
   */
  static CallArguments of(String function, List<Expression> all, EnumOption<?> option) {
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
        throw AnalysisErrors.of(function + " is given " + name + " twice");
      }
      if (!name.equals(option.name()) || option.in(options).isEmpty()) {
        throw AnalysisErrors.of(function + " takes the option " + option + ", not " + named.sql());
      }
    }
    return new CallArguments(positional, options);
  }

  /** Stripped. Empty for a null, and for anything that is no constant string. */
  public static Optional<String> constantText(Expression argument) {
    boolean isText = argument.foldable() && argument.dataType() instanceof StringType;
    return Optional.ofNullable(isText ? argument.eval(null) : null)
        .map(value -> value.toString().strip());
  }

  CallArguments withoutFirst() {
    return new CallArguments(positional.subList(1, positional.size()), options);
  }
}
