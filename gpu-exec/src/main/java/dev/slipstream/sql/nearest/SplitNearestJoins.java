package dev.slipstream.sql.nearest;

import dev.slipstream.sql.rules.ScanPushDown;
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
                    node instanceof NearestJoin join
                        ? join.split(side -> ScanPushDown.of(session, side))
                        : null)));
  }
}
