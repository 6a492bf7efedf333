package dev.slipstream.sql.expressions;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import scala.Option;

/** Names the columns that Slipstream adds to a plan. */
public final class GeneratedColumnNames {
  private GeneratedColumnNames() {}

  public static Alias alias(Expression expression) {
    return alias(expression, "_" + expression.prettyName());
  }

  public static Alias alias(Expression expression, String name) {
    return new Alias(
        expression,
        name,
        NamedExpression.newExprId(),
        ScalaCollections.of(List.of()),
        Option.empty(),
        ScalaCollections.of(List.of()));
  }
}
