package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.CaseWhen;
import org.apache.spark.sql.catalyst.expressions.Coalesce;
import org.apache.spark.sql.catalyst.expressions.ConditionalExpression;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.LambdaFunction;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Not;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.catalyst.expressions.TryEval;
import org.jspecify.annotations.Nullable;

/** Says when Spark evaluates a child of an expression that does not evaluate them all. */
final class ConditionalBranches {
  private ConditionalBranches() {}

  /**
   * The conditions, none of them ever null, that all hold exactly when the child is reached; null
   * if they are unknown.
   */
  static @Nullable List<Expression> conditionsToReach(
      Expression node, List<Expression> children, int index) {
    if (node instanceof If || node instanceof CaseWhen) {
      // The children are a condition, its value, the next condition, and so on; an odd one is the
      // ELSE.
      List<Expression> conditions = new ArrayList<>();
      for (int at = 0; at < index; at += 2) {
        Expression holds = is(children.get(at), true);
        conditions.add(at == index - 1 ? holds : new Not(holds));
      }
      return conditions;
    }
    if (node instanceof Coalesce) {
      return children.subList(0, index).stream().<Expression>map(IsNull::new).toList();
    }
    if (node instanceof And || node instanceof Or) {
      return index == 0 ? List.of() : List.of(new Not(is(children.get(0), node instanceof Or)));
    }
    return index == 0 ? List.of() : null;
  }

  /** The children that are evaluated whenever the node is, once, and with their errors uncaught. */
  static List<Expression> alwaysReached(Expression node) {
    if (keepsItsCalls(node)) {
      return List.of();
    }
    List<Expression> children = ScalaCollections.toList(node.children());
    return isConditional(node) ? children.subList(0, Math.min(1, children.size())) : children;
  }

  /**
   * A lambda runs any number of times for a row, and a try_ function catches its child's errors.
   */
  static boolean keepsItsCalls(Expression node) {
    return node instanceof LambdaFunction || node instanceof TryEval;
  }

  static boolean isConditional(Expression node) {
    return node instanceof ConditionalExpression || node instanceof And || node instanceof Or;
  }

  private static Expression is(Expression condition, boolean value) {
    return new EqualNullSafe(condition, value ? Literal.TrueLiteral() : Literal.FalseLiteral());
  }
}
