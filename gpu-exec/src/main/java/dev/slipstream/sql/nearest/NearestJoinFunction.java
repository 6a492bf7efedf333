package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.AnalysisErrors;
import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.search.Ranking;
import dev.slipstream.search.VectorMetric;
import dev.slipstream.sql.expressions.CallArguments;
import dev.slipstream.sql.nearest.NearestJoin.JoinSide;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.FunctionTableSubqueryArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.Metadata;

/** The table function {@code nearest_join}, which every version of Spark can call. */
public final class NearestJoinFunction {
  public static final String NAME = "nearest_join";
  public static final String USAGE =
      NAME
          + "(TABLE(queries), TABLE(items), 'query_column', 'item_column', k, 'cosine' | 'inner_product' | 'l2'[, 'inner' | 'left'])";

  /** Spark's own limit for {@code NEAREST k BY}. */
  private static final int MAX_K = 100_000;

  private NearestJoinFunction() {}

  public static LogicalPlan plan(List<Expression> arguments) {
    if (arguments.size() < 6
        || arguments.size() > 7
        || arguments.stream().anyMatch(NamedArgumentExpression.class::isInstance)) {
      throw AnalysisErrors.of(NAME + " takes its arguments by position, as in " + USAGE);
    }
    JoinSide queries = side(arguments.get(0), arguments.get(2), "queries");
    JoinSide items = side(arguments.get(1), arguments.get(3), "items");
    VectorMetric metric = choice(arguments.get(5), "metric", List.of(VectorMetric.values()));
    boolean leftOuter =
        arguments.size() == 7
            && choice(arguments.get(6), "join type", List.of("inner", "left")).equals("left");
    List<Attribute> output = new ArrayList<>(qualified(queries, "query"));
    output.addAll(qualified(items, "item"));
    output.add(
        new AttributeReference(
            "score",
            DataTypes.FloatType,
            true,
            Metadata.empty(),
            NamedExpression.newExprId(),
            ScalaCollections.of(List.of())));
    return NearestJoin.of(
        new Ranking(metric, metric != VectorMetric.L2, count(arguments.get(4))),
        leftOuter,
        queries,
        items,
        (query, item) -> new VectorScore(metric, query, item),
        output);
  }

  private static JoinSide side(Expression table, Expression column, String role) {
    if (!(table instanceof FunctionTableSubqueryArgumentExpression argument)) {
      throw AnalysisErrors.of(
          "%s takes its %s as TABLE(name) or TABLE(SELECT ...), not %s"
              .formatted(NAME, role, table.sql()));
    }
    LogicalPlan plan = argument.plan();
    if (plan.isStreaming()) {
      throw AnalysisErrors.of(
          "the %s of %s are a stream; join each batch in foreachBatch".formatted(role, NAME));
    }
    String name =
        CallArguments.constantText(column)
            .orElseThrow(
                () ->
                    AnalysisErrors.of(
                        "%s takes the name of the %s' column in quotes, not %s"
                            .formatted(NAME, role, column.sql())));
    List<Attribute> columns = ScalaCollections.toList(plan.output());
    List<Attribute> named =
        columns.stream()
            .filter(each -> (Boolean) SQLConf.get().resolver().apply(each.name(), name))
            .toList();
    if (named.size() != 1) {
      throw AnalysisErrors.of(
          "%s needs one column named '%s', and its %s have %s"
              .formatted(NAME, name, role, columns.stream().map(Attribute::name).toList()));
    }
    DataType type = named.get(0).dataType();
    if (!(type instanceof ArrayType array && array.elementType().equals(DataTypes.FloatType))) {
      throw AnalysisErrors.of(
          "%s compares values of array<float>, and the %s' column '%s' is %s; cast it"
              .formatted(NAME, role, name, type.simpleString()));
    }
    return new JoinSide(plan, named.get(0));
  }

  private static List<Attribute> qualified(JoinSide side, String qualifier) {
    return ScalaCollections.toList(side.plan().output()).stream()
        .map(column -> column.newInstance().withQualifier(ScalaCollections.of(List.of(qualifier))))
        .toList();
  }

  private static int count(Expression k) {
    if (k.foldable()
        && k.dataType() instanceof IntegralType
        && k.eval(null) instanceof Number number
        && number.longValue() >= 1
        && number.longValue() <= MAX_K) {
      return number.intValue();
    }
    throw AnalysisErrors.of(
        "the k of %s must be a whole number from 1 to %d, not %s".formatted(NAME, MAX_K, k.sql()));
  }

  private static <T> T choice(Expression argument, String what, List<T> choices) {
    String text = CallArguments.constantText(argument).orElse("");
    return choices.stream()
        .filter(each -> each.toString().equalsIgnoreCase(text))
        .findFirst()
        .orElseThrow(
            () ->
                AnalysisErrors.of(
                    "the %s of %s is one of %s, not %s"
                        .formatted(what, NAME, choices, argument.sql())));
  }
}
