package dev.slipstream.sql.nearest.exec;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import scala.collection.immutable.Seq;

/**
 * The columns of the join's operators. They follow the children's, so that Spark can prune those.
 */
public final class JoinColumns {
  private JoinColumns() {}

  /** Both sides' without the vectors, and then the score. Any of them may be null. */
  public static Seq<Attribute> of(
      QueryPlan<?> queries,
      Attribute queryVector,
      QueryPlan<?> items,
      Attribute itemVector,
      Attribute score) {
    List<Attribute> columns =
        new ArrayList<>(ScalaCollections.toList(without(queries, queryVector)));
    columns.addAll(ScalaCollections.toList(without(items, itemVector)));
    columns.add(score);
    return ScalaCollections.of(columns);
  }

  public static Seq<Attribute> without(QueryPlan<?> plan, Attribute dropped) {
    return ScalaCollections.of(
        ScalaCollections.toList(plan.output()).stream()
            .filter(column -> !column.exprId().equals(dropped.exprId()))
            .map(column -> column.withNullability(true))
            .toList());
  }

  public static int ordinal(Attribute column, QueryPlan<?> plan) {
    return ScalaCollections.toList(plan.output()).stream()
        .map(Attribute::exprId)
        .toList()
        .indexOf(column.exprId());
  }

  static Expression bind(Attribute column, int ordinal) {
    return new BoundReference(ordinal, column.dataType(), true);
  }
}
