package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.expressions.GeneratedColumnNames;
import dev.slipstream.sql.expressions.PredictExpression;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.CollectionGenerator;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.plans.logical.Aggregate;
import org.apache.spark.sql.catalyst.plans.logical.Generate;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.jspecify.annotations.Nullable;

/**
 * Moves the arguments of an aggregate function, {@code explode} or {@code inline} that hold calls
 * into a projection below it, where they are batched.
 */
public final class PullCallsIntoProjections extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    LogicalPlan node = plan.mapChildren(this::apply);
    if (!(node instanceof Aggregate || node instanceof Generate)
        || !node.expressions().exists(PredictExpression::isIn)) {
      return node;
    }
    List<Alias> moved = new ArrayList<>();
    LogicalPlan rewritten = node.mapExpressions(expression -> replace(expression, moved));
    if (moved.isEmpty()) {
      return node;
    }
    LogicalPlan computed = Projections.adding(node.children().head(), moved);
    // A generator hands its child's columns on, the new ones too.
    return Projections.withOutputOf(
        node, rewritten.withNewChildren(ScalaCollections.of(List.of(computed))));
  }

  private static Expression replace(Expression node, List<Alias> moved) {
    if (node instanceof CollectionGenerator && node.deterministic()) {
      return node.mapChildren(argument -> move(argument, null, moved));
    }
    if (!(node instanceof AggregateExpression call)) {
      return node.mapChildren(child -> replace(child, moved));
    }
    if (!call.children().forall(Expression::deterministic)) {
      return node;
    }
    Expression filter = call.filter().isDefined() ? call.filter().get() : null;
    Expression function =
        call.aggregateFunction().mapChildren(argument -> move(argument, filter, moved));
    return call.withNewChildren(
        ScalaCollections.of(
            filter == null ? List.of(function) : List.of(function, move(filter, null, moved))));
  }

  private static Expression move(
      Expression argument, @Nullable Expression filter, List<Alias> moved) {
    // A sort order or a name is no column's value.
    if (!PredictExpression.isIn(argument) || argument.foldable() || argument instanceof SortOrder) {
      return argument;
    }
    Expression value =
        filter == null
            ? argument
            : new If(filter, argument, new Literal(null, argument.dataType()));
    for (Alias earlier : moved) {
      if (earlier.child().semanticEquals(value)) {
        return earlier.toAttribute();
      }
    }
    Alias alias = GeneratedColumnNames.alias(value);
    moved.add(alias);
    return alias.toAttribute();
  }
}
