package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Gives a projection or filter that repeats a join's ranking the score that the join already has.
 * The vectors then need not come out of the join, nor be embedded again.
 */
public final class ReuseNearestScore extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.transformUp(scala.Function.unlift(node -> Option.apply(reuse(node))));
  }

  private static @Nullable LogicalPlan reuse(LogicalPlan node) {
    if (!(node instanceof Project || node instanceof Filter)) {
      return null;
    }
    LogicalPlan below = node.children().head();
    while (below instanceof Filter filter) {
      below = filter.child();
    }
    if (!(below instanceof NearestJoin join)) {
      return null;
    }
    return node.transformExpressionsDown(
        scala.Function.unlift(
            part -> Option.<Expression>apply(isScore(part, join) ? join.score() : null)));
  }

  private static boolean isScore(Expression part, NearestJoin join) {
    // For a query with no match, a computed operand need not be null, as the score is.
    return part.getClass() == join.scoring().getClass()
        && (!join.leftOuter()
            || part.children()
                .forall(operand -> operand instanceof Attribute || operand.foldable()))
        && part.children().size() == join.scoring().children().size()
        && hasSameSides(part, join)
        && defined(part, join).semanticEquals(defined(join.scoring(), join));
  }

  /**
   * In a self-join both sides are defined by the same columns, so their definitions do not tell.
   */
  private static boolean hasSameSides(Expression part, NearestJoin join) {
    return join.children()
        .forall(
            side ->
                IntStream.range(0, part.children().size())
                    .allMatch(
                        at ->
                            reads(part.children().apply(at), side)
                                == reads(join.scoring().children().apply(at), side)));
  }

  private static boolean reads(Expression operand, LogicalPlan side) {
    return !operand.references().intersect(side.outputSet()).isEmpty();
  }

  /** With the sides' definitions in place of their columns. */
  private static Expression defined(Expression expression, NearestJoin join) {
    if (!(expression instanceof Attribute column)) {
      return expression.mapChildren(child -> defined(child, join));
    }
    return ScalaCollections.toList(join.children()).stream()
        .filter(Project.class::isInstance)
        .flatMap(side -> ScalaCollections.toList(side.expressions()).stream())
        .filter(each -> each instanceof Alias alias && alias.exprId().equals(column.exprId()))
        .map(alias -> alias.children().head())
        .findFirst()
        .orElse(column);
  }
}
