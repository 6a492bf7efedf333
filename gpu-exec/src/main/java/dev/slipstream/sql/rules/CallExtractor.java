package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.exec.PredictExec;
import dev.slipstream.sql.expressions.GeneratedColumnNames;
import dev.slipstream.sql.expressions.PredictExpression;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.execution.FilterExec;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;

/**
 * Takes the calls out of the expressions of a filter and of a projection above it, and builds the
 * operators that compute them. A call is batched only for rows on which Spark would have reached
 * it.
 */
final class CallExtractor {
  private sealed interface Layer {}

  private record Filtering(Expression condition) implements Layer {}

  /** The call is computed for rows that meet all the conditions. */
  private record Scored(PredictExpression call, List<Expression> conditions, Attribute answer)
      implements Layer {}

  private final List<Layer> layers = new ArrayList<>();

  /** Keeps the order of the conjuncts, since an earlier one may guard a later. */
  void addFilter(Expression condition) {
    if (condition instanceof And both && PredictExpression.isIn(both)) {
      addFilter(both.left());
      addFilter(both.right());
    } else {
      layers.add(new Filtering(extract(List.of(condition)).get(0)));
    }
  }

  /** Returns the expressions with answers in place of calls. */
  List<Expression> extract(List<? extends Expression> expressions) {
    // Calls that every row reaches go first, so that a guarded twin can share their answer.
    List<Expression> partly =
        expressions.stream().map(each -> replace(each, List.of(), false)).toList();
    return partly.stream().map(each -> replace(each, List.of(), true)).toList();
  }

  private Expression replace(Expression node, List<Expression> conditions, boolean guardedToo) {
    if (!PredictExpression.isIn(node) || ConditionalBranches.keepsItsCalls(node)) {
      return node;
    }
    if (ConditionalBranches.isConditional(node)) {
      return replaceInBranches(node, conditions, guardedToo);
    }
    Expression replaced = node.mapChildren(child -> replace(child, conditions, guardedToo));
    return replaced instanceof PredictExpression call ? answerOf(call, conditions) : replaced;
  }

  private Expression replaceInBranches(
      Expression node, List<Expression> conditions, boolean guardedToo) {
    List<Expression> children = new ArrayList<>(ScalaCollections.toList(node.children()));
    for (int index = 0; index < children.size() && (index == 0 || guardedToo); index++) {
      List<Expression> reached = ConditionalBranches.conditionsToReach(node, children, index);
      // A guard is evaluated a second time: it must give the same value, and cost no call.
      if (reached != null
          && reached.stream()
              .allMatch(each -> each.deterministic() && !PredictExpression.isIn(each))) {
        List<Expression> all = Stream.concat(conditions.stream(), reached.stream()).toList();
        children.set(index, replace(children.get(index), all, guardedToo));
      }
    }
    return node.withNewChildren(ScalaCollections.of(children));
  }

  private Attribute answerOf(PredictExpression call, List<Expression> conditions) {
    for (Layer layer : layers) {
      if (layer instanceof Scored earlier
          && earlier.call.semanticEquals(call)
          && earlier.conditions.stream()
              .allMatch(needed -> conditions.stream().anyMatch(needed::semanticEquals))) {
        return earlier.answer;
      }
    }
    Attribute answer = GeneratedColumnNames.alias(call).toAttribute();
    layers.add(new Scored(call, conditions, answer));
    return answer;
  }

  /**
   * Puts the layers, and the projection, on the child. Each layer passes on only what is still
   * needed.
   */
  SparkPlan build(SparkPlan child, List<NamedExpression> projection) {
    SparkPlan plan = child;
    for (int index = 0; index < layers.size(); index++) {
      if (layers.get(index) instanceof Scored scored) {
        Set<ExprId> needed = neededAfter(index, projection);
        List<Attribute> kept =
            ScalaCollections.toList(plan.output()).stream()
                .filter(column -> needed.contains(column.exprId()))
                .toList();
        Expression guard =
            scored.conditions.stream().reduce(And::new).orElse(Literal.TrueLiteral());
        plan = new PredictExec(scored.call, guard, scored.answer, ScalaCollections.of(kept), plan);
      } else {
        plan = new FilterExec(((Filtering) layers.get(index)).condition, plan);
      }
    }
    return new ProjectExec(ScalaCollections.of(projection), plan);
  }

  private Set<ExprId> neededAfter(int index, List<NamedExpression> projection) {
    Stream<Expression> later =
        layers.stream()
            .skip(index + 1L)
            .flatMap(
                layer ->
                    layer instanceof Scored scored
                        ? Stream.concat(Stream.of(scored.call), scored.conditions.stream())
                        : Stream.of(((Filtering) layer).condition));
    return Stream.concat(later, projection.stream().map(Expression.class::cast))
        .flatMap(expression -> ScalaCollections.toList(expression.references().toSeq()).stream())
        .map(Attribute::exprId)
        .collect(Collectors.toSet());
  }
}
