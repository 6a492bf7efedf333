package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import scala.Option;

/** Names the columns that the rules add to a plan. */
final class GeneratedColumnNames {
  private GeneratedColumnNames() {}

  static Alias alias(Expression expression) {
    return new Alias(
        expression,
        "_" + expression.prettyName(),
        NamedExpression.newExprId(),
        ScalaCollections.of(List.of()),
        Option.empty(),
        ScalaCollections.of(List.of()));
  }
}
