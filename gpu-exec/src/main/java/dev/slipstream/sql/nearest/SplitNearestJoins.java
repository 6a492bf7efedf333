package dev.slipstream.sql.nearest;

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Option;

/**
 * Splits each join into its search and merge. It runs after pushdown, when sizes can be estimated.
 */
public final class SplitNearestJoins extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.transformUp(
        scala.Function.unlift(
            node -> Option.apply(node instanceof NearestJoin join ? join.split() : null)));
  }
}
