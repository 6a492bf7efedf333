package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.AnalysisErrors;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.model.tensor.ModelPort;
import dev.slipstream.model.tensor.Shape;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.analysis.TempResolvedColumn;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.CreateNamedStruct;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/** Says which of a call's arguments goes to which input of its model. */
final class InputMatcher {
  /** What skl2onnx replaces by an underscore. */
  private static final Pattern NOT_IN_NAMES = Pattern.compile("[^\\p{L}\\p{N}_+]");

  private InputMatcher() {}

  /** One expression for each input, in the model's order. */
  static List<Expression> match(SqlFunctionTarget target, List<Expression> given) {
    List<ModelPort> ports = target.signature().inputs();
    if (given.size() == 1 && given.get(0).dataType() instanceof StructType struct) {
      return ports.size() == 1 && goesWhole(target, struct, ports.get(0))
          ? given
          : byName(target, given.get(0), struct);
    }
    if (ports.size() == 1 && given.size() > 1) {
      List<Expression> named = new ArrayList<>();
      for (Expression column : given) {
        // Not their own names, by which equal calls would differ.
        named.add(Literal.create("#" + (named.size() / 2 + 1), DataTypes.StringType));
        named.add(column);
      }
      return List.of(new CreateNamedStruct(ScalaCollections.of(named)));
    }
    if (given.size() != ports.size()) {
      throw AnalysisErrors.of(
          "%s takes %s (%s), but the call has %s inputs"
              .formatted(target, ports.size(), names(ports), given.size()));
    }
    requireOrder(target, given);
    return given;
  }

  /**
   * Whether the struct's fields are the elements of the only input, and none is that input itself.
   */
  private static boolean goesWhole(SqlFunctionTarget target, StructType struct, ModelPort port) {
    List<Long> row = port.shape().dimensions().stream().skip(1).toList();
    int[] named = fieldsFor(port, List.of(struct.fieldNames()));
    if (named.length == 0) {
      return row.stream().anyMatch(size -> size != 1);
    }
    boolean isOneValue =
        IntStream.of(named).allMatch(at -> struct.fields()[at].dataType() instanceof AtomicType);
    boolean isWide = row.stream().anyMatch(size -> size > 1);
    if (isOneValue && !isWide && row.contains(Shape.ANY) && struct.size() > 1) {
      throw AnalysisErrors.of(
          "%s takes %s of any width, so the field of that name may be all of it or one element; pass that field, or the columns, with no struct"
              .formatted(target, port.name()));
    }
    return isOneValue && isWide;
  }

  /**
   * Those that bear its name: exactly, else in another case, else as a converter would spell them.
   */
  private static int[] fieldsFor(ModelPort port, List<String> fields) {
    String name = port.name();
    return Stream.<Predicate<String>>of(
            name::equals,
            name::equalsIgnoreCase,
            field -> name.equals(converted(field)),
            field -> isNamed(field, name))
        .map(
            isPort ->
                IntStream.range(0, fields.size())
                    .filter(at -> isPort.test(fields.get(at)))
                    .toArray())
        .filter(matches -> matches.length > 0)
        .findFirst()
        .orElse(new int[0]);
  }

  private static boolean isNamed(String column, String port) {
    return port.equalsIgnoreCase(column) || port.equalsIgnoreCase(converted(column));
  }

  private static String converted(String column) {
    return NOT_IN_NAMES.matcher(column).replaceAll("_").replaceFirst("^[0-9]", "_$0");
  }

  /** One such name may be chance. With two, the position and the name are equally likely meant. */
  private static void requireOrder(SqlFunctionTarget target, List<Expression> inputs) {
    List<String> ports = target.signature().inputs().stream().map(ModelPort::name).toList();
    List<String> misplaced = new ArrayList<>();
    for (int index = 0; index < ports.size(); index++) {
      String name = columnName(inputs.get(index));
      if (!isNamed(name, ports.get(index))
          && ports.stream().anyMatch(port -> isNamed(name, port))) {
        misplaced.add(name);
      }
    }
    if (misplaced.size() > 1) {
      throw AnalysisErrors.of(
          "%s takes %s in this order, and the columns %s stand in other places; reorder them, or wrap them in struct(...) to match by name"
              .formatted(target, ports, misplaced));
    }
  }

  /** Empty if the input is not just a column. */
  private static String columnName(Expression input) {
    if (input instanceof Cast || input instanceof TempResolvedColumn) {
      return columnName(input.children().head());
    }
    if (input instanceof GetStructField field) {
      return field.extractFieldName();
    }
    return input instanceof NamedExpression column ? column.name() : "";
  }

  private static List<Expression> byName(
      SqlFunctionTarget target, Expression row, StructType struct) {
    List<String> fields = List.of(struct.fieldNames());
    List<Expression> inputs = new ArrayList<>();
    for (ModelPort port : target.signature().inputs()) {
      int[] matches = fieldsFor(port, fields);
      if (matches.length != 1) {
        throw AnalysisErrors.of(
            target + " needs one field named '" + port.name() + "', and the struct has " + fields);
      }
      inputs.add(new GetStructField(row, matches[0], Option.empty()));
    }
    return inputs;
  }

  private static String names(List<ModelPort> ports) {
    return ports.stream()
        .map(port -> port.name() + " " + port.shape())
        .collect(Collectors.joining(", "));
  }
}
