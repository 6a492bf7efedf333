package dev.slipstream.sql.engine;

import dev.slipstream.model.tensor.ModelPort;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.types.DataTypes;

/**
 * What a call's named arguments and its session say.
 *
 * @param named by name, in lower case
 */
public record CallOptions(Map<String, String> named, boolean nullAsNan) implements Serializable {
  private static final String ABSENT = "absent";
  private static final String NULLS = "nulls";
  private static final String MISSING = "missing";

  /** The names of those that bear on a model's inputs. */
  public static final List<String> OF_INPUTS = List.of(ABSENT, NULLS);

  /** Refuses a value that its option does not have, with an {@link IllegalArgumentException}. */
  public CallOptions {
    require(named, ABSENT, List.of(MISSING, "zero"));
    require(named, NULLS, List.of(MISSING));
  }

  private static void require(Map<String, String> named, String name, List<String> words) {
    String value = named.get(name);
    if (value != null && words.stream().noneMatch(value::equalsIgnoreCase)) {
      throw new IllegalArgumentException(
          "the option is %s => '%s', not '%s'"
              .formatted(name, String.join("' or '", words), value));
    }
  }

  /**
   * What an entry that a sparse vector leaves out becomes. Empty if neither the call nor the
   * model's file says.
   */
  Optional<Double> absent(SqlFunctionTarget target) {
    if (named.containsKey(ABSENT)) {
      return Optional.of(MISSING.equalsIgnoreCase(named.get(ABSENT)) ? Double.NaN : 0.0);
    }
    boolean isZero =
        !(target instanceof SqlFunctionTarget.Model model) || model.version().absentIsZero();
    return Optional.of(0.0).filter(any -> isZero);
  }

  /** Whether a null goes to this input as a missing value. */
  boolean passesNulls(ModelPort port) {
    return named.containsKey(NULLS) || (nullAsNan && port.type().isReal());
  }

  /** The Double, Long or String that a null becomes. */
  Optional<Serializable> missingValue(SqlFunctionTarget target, ModelPort port) {
    if (named.containsKey(NULLS) && target instanceof SqlFunctionTarget.Model model) {
      return model.version().missingValue(port.name());
    }
    return Optional.<Serializable>of(Double.NaN)
        .filter(any -> passesNulls(port) && port.type().isReal());
  }

  public Stream<String> sql() {
    return named.entrySet().stream()
        .map(
            each ->
                each.getKey()
                    + " => "
                    + Literal.create(each.getValue(), DataTypes.StringType).sql());
  }
}
