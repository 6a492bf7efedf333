package dev.slipstream.sql.rules;

import dev.slipstream.common.compat.ScalaCollections;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;

/**
 * Spark pushes filters into scans only after an extension's last rule, and a source has no true
 * size before.
 */
public final class ScanPushDown {
  private ScanPushDown() {}

  /** A plan to take estimates from. */
  public static LogicalPlan of(SparkSession session, LogicalPlan original) {
    LogicalPlan plan = original;
    for (Rule<LogicalPlan> rule :
        ScalaCollections.toList(session.sessionState().optimizer().earlyScanPushDownRules())) {
      plan = rule.apply(plan);
    }
    return plan;
  }
}
