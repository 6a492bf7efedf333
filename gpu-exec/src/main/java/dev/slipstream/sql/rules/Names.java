package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.Seqs;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import scala.Option;

/** Names the columns that the rules add to a plan. */
final class Names {
  private Names() {}

  static Alias alias(Expression expression) {
    return new Alias(
        expression,
        "_" + expression.prettyName(),
        NamedExpression.newExprId(),
        Seqs.of(List.of()),
        Option.empty(),
        Seqs.of(List.of()));
  }
}
