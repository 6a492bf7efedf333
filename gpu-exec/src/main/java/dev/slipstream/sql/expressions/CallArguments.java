package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.AnalysisErrors;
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
 * @param options by name in lower case, as stripped text
 */
public record CallArguments(List<Expression> positional, Map<String, String> options) {
  /** What the Python package calls, since PySpark cannot name the argument of a function. */
  public static final String OPTION_FUNCTION = "slipstream_option";

  public static Expression option(List<Expression> nameAndValue) {
    if (nameAndValue.size() != 2 || constantText(nameAndValue.get(0)).isEmpty()) {
      throw AnalysisErrors.of(OPTION_FUNCTION + " takes an option's name in quotes, and its value");
    }
    return new NamedArgumentExpression(
        constantText(nameAndValue.get(0)).get(), nameAndValue.get(1));
  }

  /** Refuses an option that is not among the {@code known}, or that is no constant. */
  static CallArguments of(String function, List<Expression> all, List<String> known) {
    List<Expression> positional = new ArrayList<>();
    Map<String, String> options = new TreeMap<>();
    for (Expression argument : all) {
      if (!(argument instanceof NamedArgumentExpression named)) {
        positional.add(argument);
        continue;
      }
      String name = named.key().toLowerCase(Locale.ROOT);
      if (!known.contains(name)) {
        throw AnalysisErrors.of(function + " takes the options " + known + ", not " + named.key());
      }
      String value =
          constant(named.value())
              .orElseThrow(
                  () ->
                      AnalysisErrors.of(
                          "the option "
                              + name
                              + " must be a constant, not "
                              + named.value().sql()));
      if (options.put(name, value) != null) {
        throw AnalysisErrors.of(function + " is given " + name + " twice");
      }
    }
    return new CallArguments(positional, options);
  }

  /** Stripped. Empty for a null, and for anything that is no constant string. */
  public static Optional<String> constantText(Expression argument) {
    return argument.foldable() && argument.dataType() instanceof StringType
        ? constant(argument)
        : Optional.empty();
  }

  private static Optional<String> constant(Expression argument) {
    return Optional.ofNullable(argument.foldable() ? argument.eval(null) : null)
        .map(value -> value.toString().strip());
  }

  CallArguments withoutFirst() {
    return new CallArguments(positional.subList(1, positional.size()), options);
  }
}
