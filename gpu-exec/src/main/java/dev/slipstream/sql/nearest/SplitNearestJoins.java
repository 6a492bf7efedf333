package dev.slipstream.sql.nearest;

import dev.slipstream.common.compat.ScalaCollections;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Option;

/** Splits each join into its search and merge, once the optimizer has pruned its columns. */
public final class SplitNearestJoins extends Rule<LogicalPlan> {
  private final SparkSession session;

  public SplitNearestJoins(SparkSession session) {
    this.session = session;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.transformUp(
        scala.Function.unlift(
            node ->
                Option.apply(
                    node instanceof NearestJoin join ? join.split(this::pushDown) : null)));
  }

  /** Spark does this only after an extension's last rule, and a source has no size before. */
  private LogicalPlan pushDown(LogicalPlan side) {
    LogicalPlan plan = side;
    for (Rule<LogicalPlan> rule :
        ScalaCollections.toList(session.sessionState().optimizer().earlyScanPushDownRules())) {
      plan = rule.apply(plan);
    }
    return plan;
  }
}
