package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import dev.slipstream.sql.expressions.PredictExpression;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockLength;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockStart;
import org.apache.spark.sql.catalyst.expressions.InputFileName;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.FilterExec;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;

/**
 * Moves the calls of projections and filters into {@link dev.slipstream.sql.exec.PredictExec}s. It
 * runs on the physical plan, after all optimizer rules, so it hinders none of them.
 */
public final class BatchModelCalls extends Rule<SparkPlan> {
  @Override
  public SparkPlan apply(SparkPlan plan) {
    return canBatch(plan) ? rewrite(plan) : plan;
  }

  static boolean canBatch(QueryPlan<?> plan) {
    return mentions(plan, PredictExpression.class::isInstance)
        && !mentions(plan, BatchModelCalls::followsScan);
  }

  /** These tell where the scan is now, and batching reads ahead. */
  private static boolean followsScan(Expression node) {
    return node instanceof InputFileName
        || node instanceof InputFileBlockStart
        || node instanceof InputFileBlockLength;
  }

  private static boolean mentions(
      QueryPlan<?> plan, java.util.function.Predicate<Expression> wanted) {
    return plan.exists(
        node -> node.expressions().exists(expression -> expression.exists(wanted::test)));
  }

  private static boolean hasCall(SparkPlan node) {
    return node.expressions().exists(PredictExpression::isIn);
  }

  private static SparkPlan rewrite(SparkPlan node) {
    SparkPlan below = node instanceof ProjectExec project ? project.child() : node;
    CallExtractor extractor = new CallExtractor();
    if (below instanceof FilterExec filter && hasCall(filter)) {
      extractor.addFilter(filter.condition());
      below = filter.child();
    } else if (!(node instanceof ProjectExec && hasCall(node))) {
      return node.mapChildren(BatchModelCalls::rewrite);
    }
    List<? extends NamedExpression> columns =
        node instanceof ProjectExec project
            ? ScalaCollections.toList(project.projectList())
            : ScalaCollections.toList(node.output());
    List<NamedExpression> projection =
        extractor.extract(columns.stream().map(Expression.class::cast).toList()).stream()
            .map(NamedExpression.class::cast)
            .toList();
    SparkPlan batched = extractor.build(rewrite(below), projection);
    batched.copyTagsFrom(node);
    return batched;
  }
}
